"""The soft vote of Zhu et al. in scikit-learn, with their weights and no tuning: bzcat5.csv."""

import json
import sys
import time

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

members = [("forest", RandomForestClassifier(random_state=0)), ("mlp", MLPClassifier(random_state=0))]
vote = VotingClassifier(members, voting="soft", weights=[0.62, 0.38])
model = make_pipeline(SimpleImputer(), StandardScaler(), vote)

table = pd.read_csv(sys.argv[1]).drop(columns=["name", "ra", "dec"])
labels = table.pop("class")
X, y = table[labels != "BZU"], labels[labels != "BZU"] == "FSRQ"
start = time.perf_counter()
folds = StratifiedKFold(5, shuffle=True, random_state=0)
p = cross_val_predict(model, X, y, cv=folds, method="predict_proba", n_jobs=-1)[:, 1]
model.fit(X, y)
result = {
    "fit_seconds": time.perf_counter() - start,  # with the folds, as in skyjury
    "accuracy": accuracy_score(y, p > 0.5),
    "log_loss": log_loss(y, p),
    "probabilities": model.predict_proba(table[labels == "BZU"]).tolist(),
}
print(json.dumps(result))
