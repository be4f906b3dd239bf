"""Write the stored model and its answers. Run this only when the model format changes on purpose."""

from pathlib import Path

import pandas as pd

from skyjury import Regressor
from skyjury.simulate.relations import black_holes

model = Regressor(preset="best", target="log_mass", errors="log_mass_err").fit(black_holes(20))
model.save(Path(__file__).with_name("stored.skyjury"), overwrite=True)

asked = pd.DataFrame({"sigma": [90.0, 300]})
asked.join(model.predict(asked).round(7)).to_csv(Path(__file__).with_name("stored_answers.csv"), index=False)
