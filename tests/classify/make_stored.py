"""Write the stored model and its answers. Run this only when the model format changes on purpose."""

from pathlib import Path

import numpy as np
import pandas as pd

from skyjury import Classifier
from skyjury.classification.members import new_member

rng, y = np.random.default_rng(0), np.arange(150) % 3
table = pd.DataFrame(
    {"x": rng.normal(1.5 * y), "v": rng.normal(2.0 * (y == 1)), "class": np.array(list("abc"))[y]}
)
table["sed"] = np.where(rng.random(150) < 0.3 + 0.2 * y, "hsp", "lsp")
table.loc[(y == 0) & (rng.random(150) < 0.4), "v"] = np.nan

settings = {
    "xgboost": {"trees": 5},
    "forest": {"trees": 4, "depth": 3},
    "mlp": {"layers": 1, "units": 4},
    "svm": {},
    "linear": {},
}
members = [(name, new_member(name, 0, **options)) for name, options in settings.items()]
model = Classifier(members=members, combiner="vote", folds=2, threshold=0.6).fit(table)
model.save(Path(__file__).with_name("stored.skyjury"), overwrite=True)

asked = table[["x", "v", "sed"]][:12].round(3)
asked.loc[1, "x"] = np.nan
answers = pd.concat([asked, model.predict(asked, votes=True).round(7)], axis=1)
answers.to_csv(Path(__file__).with_name("stored_answers.csv"), index=False)
