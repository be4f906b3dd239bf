"""pulearn's bagging SVM on saved features: search_pulearn.py PROBLEMS.npz BAGS SCORES.npz

PROBLEMS holds matrices under their names, and each problem's examples under "<name> <number>".
"""

import json
import sys
import time
from importlib.metadata import version

import numpy as np
from pulearn import BaggingPuClassifier
from sklearn.svm import SVC

problems, scores, seconds = np.load(sys.argv[1]), {}, {}
for key in (key for key in problems if " " in key):
    X = problems[key.split()[0]]
    y = np.isin(np.arange(len(X)), problems[key]).astype(int)
    start = time.perf_counter()
    machine = SVC(class_weight="balanced")
    model = BaggingPuClassifier(machine, int(sys.argv[2]), max_samples=30, oob_score=False, random_state=0)
    scores[key] = model.fit(X, y).decision_function(X)
    seconds[key] = time.perf_counter() - start
np.savez(sys.argv[3], **scores)
print(json.dumps({"seconds": seconds, "version": version("pulearn")}))
