"""The default jury, a slower one, and the two published protocols."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.utils import get_tags

from skyjury.classification.combiners import CalibratedVote, SoftVote
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.members import MEMBERS, default_members, new_member
from skyjury.classification.selection import STEPS, TunedClassifier
from skyjury.classification.validation import Splits
from skyjury.errors import InputError

MANY_ROWS = 100_000  # from here three folds are as good as five
COMBINERS = ("calibrated", "vote", "stack")


@dataclass(frozen=True)
class Preset:
    members: dict[str, dict[str, Any]] = field(default_factory=dict)  # settings; none means the default's
    tune: dict[str, Sequence[str]] = field(default_factory=dict)
    combiner: str = "calibrated"
    tolerance: float = CalibratedVote().tolerance
    folds: int = 5
    outer: Splits = field(default_factory=Splits)  # for nested cross-validation
    published: bool = False  # the columns as they are: no colours, no guard on gaps
    one_sided: bool = False  # see `VerdictRule`


_PLAIN = {"row_share": 1.0, "feature_share": 1.0, "penalty": 1.0, "bins": 64}

PRESETS = {
    "default": Preset(),
    "best": Preset(
        {
            "xgboost": {"trees": 900, "bins": 256},
            "forest": {"trees": 300, "depth": 14},
            "mlp": {"hidden": (128, 128, 128), "waves": 3, "rate": 0.015, "networks": 3},
            "svm": {"centres": 1000},
            "linear": {},
        },
        tolerance=0.0005,
        folds=10,
    ),
    # Li, Zhang, Li, Wang and Lin, on faint SDSS stars and galaxies.
    "paper-stack": Preset(
        {
            "xgboost": {"trees": 710, "rate": 0.01, "depth": 6} | _PLAIN,
            "svm": {"gamma": 1.0, "inputs": "standard"},
            "forest": {"trees": 65, "depth": 7, "leaf": 1.0},
        },
        combiner="stack",
        folds=10,
        outer=Splits(folds=10),
        published=True,
    ),
    # Zhu, Fan and Cai, on the blazars of uncertain type in Roma-BZCAT.
    "paper-vote": Preset(
        {
            "svm": {"inputs": "standard"},
            "forest": {"leaf": 1.0, "bins": 2048},  # fine enough to tell an imputed mean from its neighbours
            "mlp": {
                "hidden": (100, 100),
                "networks": 1,
                "waves": 0,
                "steps": 1000,
                "noise": 0.0,
                "inputs": "standard",
            },
        },
        tune={"svm": STEPS, "forest": STEPS, "mlp": ("grid",)},
        combiner="vote",
        outer=Splits(repeats=5, test_share=0.3),
        published=True,
        one_sided=True,
    ),
}


def build_jury(
    preset: str = "default",
    *,
    rows: int,
    members: Sequence[Any] | None = None,
    combiner: str | None = None,
    tune: Sequence[str] | None = None,
    folds: int | None = None,
    seed: int = 0,
) -> JuryClassifier:
    """A preset's jury for this many rows. The other arguments replace the preset's own choices.

    members: names in `MEMBERS`, estimators, or (name, estimator) pairs.
    tune: which of `STEPS` each named member takes.
    """
    recipe = PRESETS[preset]
    estimators = []
    for member in members or recipe.members or dict(default_members(rows, seed)):
        if isinstance(member, str):
            name = _choose("member", member, list(MEMBERS))
            estimator = new_member(name, seed, **recipe.members.get(name, {}))
            wanted = recipe.tune.get(name, ()) if tune is None else tune
            if steps := tuple(_choose("tuning step", step, STEPS) for step in wanted):
                estimator = TunedClassifier(
                    estimator,
                    grid=MEMBERS[name].grid,
                    steps=steps,
                    impute=recipe.published,
                    random_state=seed,
                )
            estimators.append((name, estimator))
        else:
            name, estimator = member if isinstance(member, tuple) else (type(member).__name__, member)
            estimators.append((name, _taking_gaps(name, estimator)))
    names = [name for name, _ in estimators]
    estimators = [(f"{n}{i + 1}" if names.count(n) > 1 else n, e) for i, (n, e) in enumerate(estimators)]
    final = {
        "calibrated": CalibratedVote(recipe.tolerance),
        "vote": SoftVote(),
        "stack": new_member("gbdt", seed),
    }
    return JuryClassifier(
        estimators,
        final_estimator=final[_choose("combiner", combiner or recipe.combiner, COMBINERS)],
        cv=folds or (3 if preset == "default" and rows >= MANY_ROWS else recipe.folds),
        guard_gaps=not recipe.published,
        random_state=seed,
    )


def _choose(kind: str, name: str, known: Sequence[str]) -> str:
    if name.lower() not in known:
        raise InputError(f"classify has no {kind} {name!r}. Choose from {', '.join(known)}.")
    return name.lower()


def _taking_gaps(name: str, estimator: Any) -> Any:
    """A user's own estimator, with mean imputation if it cannot take gaps."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import Pipeline

    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"The member {name} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    if get_tags(estimator).input_tags.allow_nan:
        return estimator
    steps = estimator.steps if isinstance(estimator, Pipeline) else [("member", estimator)]
    return Pipeline([("fill gaps", SimpleImputer(keep_empty_features=True)), *steps])
