"""Draw the README's picture: python docs/images/photoz.py MODEL LABELLED"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import skyjury
from skyjury.density.metrics import RowScores
from skyjury.report.photoz import plots
from skyjury.report.plot import STYLE

model = skyjury.load(sys.argv[1])
answers = model.predict(sys.argv[2], keep=[model.target_], pdf=True)
z, z_phot, densities = (np.asarray(answers[name]) for name in (model.target_, "z_phot", "pdf"))

plt.rcParams.update(STYLE)
figure, axes = plt.subplot_mosaic(
    "ABD;ACD", figsize=(10, 3.3), width_ratios=(1.15, 1, 1), layout="constrained"
)
plots.plot_against_truth(axes["A"], z_phot, z).set_title(f"{len(z):,} objects that the model has not seen")
# A typical density, and one from the widest twentieth.
order = np.argsort(answers["z_std"])
for panel, row in zip("BC", order[[len(z) // 2, int(0.97 * len(z))]], strict=True):
    plots.plot_density(axes[panel], model.grid_, densities[row], z[row], z_phot[row])
axes["B"].set_title("Two of their densities")
axes["B"].legend(fontsize=8)
axes["C"].set_xlabel("redshift")
plots.plot_pit(axes["D"], RowScores.of(densities, model.grid_, z).pit).set_title("Calibration: flat is right")

path = Path(__file__).with_suffix(".png")
figure.savefig(path, dpi=120)
Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
