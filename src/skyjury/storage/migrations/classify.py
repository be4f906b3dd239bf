"""Older versions of the classification job's types."""

import numpy as np

from skyjury.storage.migrations.learning import linear_scaler
from skyjury.storage.migrations.steps import migrates, renamed, without
from skyjury.storage.schema import Fields, Record


def _fitted(old: Fields) -> bool:
    return any(name.endswith("_") for name in old)


@migrates("classes", 1)
def _classes(old: Fields) -> Record:
    return Record("classes", 2, old | {"parts": [[label] for label in old["labels"]], "match_case": False})


@migrates("classifier-features", 1)
def _features(old: Fields) -> Record:
    columns = np.concatenate([old["numbers"], old["coded"]])
    one_hot = Record(
        "one-hot", 1, {"columns": columns, "codes": np.append(np.full_like(old["numbers"], -1), old["codes"])}
    )
    return Record("classifier-features", 2, without(old, "numbers", "coded", "codes") | {"one_hot": one_hot})


@migrates("standard-inputs", 1)
def _standard_inputs(old: Fields) -> Record:
    return linear_scaler(old["mean_"], old["scale_"])


@migrates("robust-inputs", 1)
def _robust_inputs(old: Fields) -> Record:
    return Record("robust-inputs", 2, old | {"axes_": None})


@migrates("tree-inputs", 1)
def _tree_inputs(old: Fields) -> Record:
    return Record("tree-inputs", 2, old | {"robust_": None})


@migrates("boosting-classifier", 1)
def _boosting(old: Fields) -> Record:
    return Record("boosting-classifier", 2, old | {"length": 1.0, "axes": False})


@migrates("support-vector-classifier", 1)
def _svm(old: Fields) -> Record:
    return Record("support-vector-classifier", 2, old | {"axes": False})


@migrates("network-classifier", 1)
def _network(old: Fields) -> Record:
    new = {
        "length": 1.0,
        "regularisation": 1.0,
        "noisy_fraction": 0.0,
        "axes": False,
        "feature_fraction": 1.0,
    }
    return Record("network-classifier", 2, old | new | ({"columns_": None} if _fitted(old) else {}))


@migrates("calibrated-vote", 1)
def _calibrated_vote(old: Fields) -> Record:
    return Record("calibrated-vote", 2, old | ({"floor_": 1e-6} if _fitted(old) else {}))


@migrates("class-imputer", 1)
def _imputer(old: Fields) -> Record:
    return Record("class-imputer", 2, old | {"draws": 8})


@migrates("jury-classifier", 1)
def _jury(old: Fields) -> Record:
    return Record(
        "jury-classifier", 2, renamed(old, imputer_="stand_ins_") | {"search": None, "search_rows": 0}
    )


@migrates("classify-model", 1)
def _model(old: Fields) -> Record:
    new = {"match_case": False, "often_missing_": False, "sample_": None}  # every missing value was flagged
    new |= {"temper": True, "undecided_": None}
    return Record("classify-model", 2, {"spectra_": None} | renamed(old, leaks_="giveaways_") | new)
