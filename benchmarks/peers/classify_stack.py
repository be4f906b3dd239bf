"""The stack of Li et al. in scikit-learn, or XGBoost alone: stack|xgboost TRAIN.parquet TEST.parquet."""

import json
import sys
import time

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

model = XGBClassifier()
if sys.argv[1] == "stack":
    members = [
        (
            "svm",
            make_pipeline(StandardScaler(), SVC(gamma=1)),
        ),  # margins: probabilities would cost five fits more
        ("forest", RandomForestClassifier(65, max_depth=7, random_state=0)),
        ("xgboost", XGBClassifier(n_estimators=710, learning_rate=0.01, max_depth=6)),
    ]
    final = GradientBoostingClassifier(n_estimators=200, learning_rate=0.04, max_depth=3, random_state=0)
    model = StackingClassifier(members, final, cv=10, n_jobs=-1)

train, test = (pd.read_parquet(path).drop(columns="objid") for path in sys.argv[2:4])
y = train.pop("class").astype("category").cat.codes
start = time.perf_counter()
model.fit(train, y)
fit_seconds = time.perf_counter() - start
seconds = []
for _ in range(3):
    start = time.perf_counter()
    probabilities = model.predict_proba(test[train.columns])
    seconds.append(time.perf_counter() - start)
result = {
    "fit_seconds": fit_seconds,
    "predict_seconds": min(seconds),
    "probabilities": probabilities.tolist(),
}
print(json.dumps(result))
