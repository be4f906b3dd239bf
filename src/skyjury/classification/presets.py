"""The default jury, a slower one, and the two published protocols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from skyjury.classification.base import Settings
from skyjury.classification.combiners import CalibratedVote, SoftVote
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.members import MANY_ROWS, MEMBERS, default_members, new_member
from skyjury.classification.tuning import STEPS, TunedClassifier
from skyjury.classification.validation import Splits
from skyjury.errors import InputError, check_choice
from skyjury.learning.members import MemberChoice, Members


@dataclass(frozen=True)
class Preset:
    members: Mapping[str, Settings] = field(default_factory=dict)  # none means the default's
    tune: Mapping[str, Sequence[str]] = field(default_factory=dict)
    combiner: str = "calibrated"
    tolerance: float = CalibratedVote().tolerance
    folds: int | None = None  # by default 5, and fewer where even half the rows are plenty
    search_rows: int = 0
    outer: Splits = field(default_factory=Splits)  # for nested cross-validation
    published: bool = False  # the columns and settings as they are: no colours, no search, no imputer
    one_sided: bool = False  # see `VerdictRule`; all members then vote on a verdict


_PLAIN_TREES = {"row_share": 1.0, "feature_share": 1.0, "penalty": 1.0, "bins": 64}
_PLAIN_NETWORK = {"networks": 1, "edges": 0, "noise": 0.0, "dropout": 0.1}

PRESETS = {
    "default": Preset(),
    "best": Preset(
        {
            "mixture": {"repeats": 3},
            "svm": {"centres": 800},
            "svm-range": {},
            "linear": {},
            "mlp": {"networks": 6, "units": 96},
            "xgboost": {"trees": 500},
            "oblique": {"trees": 400},
            "forest": {"depth": 14},
        },
        tolerance=0.0005,
        search_rows=2000,
    ),
    # Li, Zhang, Li, Wang and Lin, on faint SDSS stars and galaxies.
    "paper-stack": Preset(
        {
            "xgboost": {"trees": 710, "rate": 0.01, "depth": 6} | _PLAIN_TREES,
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
            "mlp": {"layers": 3, "units": 64, "steps": 1500, "inputs": "standard"} | _PLAIN_NETWORK,
        },
        tune={"svm": STEPS, "forest": STEPS, "mlp": ("grid",)},
        combiner="vote",
        folds=5,
        outer=Splits(repeats=5, test_share=0.3),
        published=True,
        one_sided=True,
    ),
}


def build_jury(
    preset: str = "default",
    *,
    rows: int,
    features: int,
    classes: int,
    members: Sequence[MemberChoice] | None = None,
    combiner: str | None = None,
    tune: Sequence[str] | None = None,
    folds: int | None = None,
    seed: int = 0,
) -> JuryClassifier:
    """A preset's jury for a table of this size. The other arguments replace the preset's own choices.

    `tune` holds those of `STEPS` that each built-in member takes, in place of the search for its settings.
    """
    recipe = PRESETS[preset]
    given = members or list(recipe.members) or default_members(rows, features, classes)
    named = Members("classify", {name: member.make for name, member in MEMBERS.items()}, _with_imputation)
    estimators, search = named.resolve(given, recipe.members, random_state=seed), {}
    for choice, name in zip(given, list(estimators), strict=True):
        if isinstance(choice, str):
            kind = choice.strip().lower()
            _, grid, quick, ladders = MEMBERS[kind]
            if steps := [step.lower() for step in (recipe.tune.get(kind, ()) if tune is None else tune)]:
                for step in steps:
                    check_choice("tuning step", step, STEPS)
                estimators[name] = TunedClassifier(
                    estimators[name],
                    grid=grid,
                    steps=steps,
                    quick=quick,
                    impute=recipe.published,
                    random_state=seed,
                )
            elif not recipe.published:
                search[name] = ladders
    combiners = {
        "calibrated": CalibratedVote(recipe.tolerance),
        "vote": SoftVote(),
        "stack": new_member("gbdt", seed),
    }
    check_choice("combiner", combiner := (combiner or recipe.combiner).lower(), combiners)
    return JuryClassifier(
        list(estimators.items()),
        final_estimator=combiners[combiner],
        cv=folds or recipe.folds or (5 if rows < MANY_ROWS else 3 if rows < 3 * MANY_ROWS else 2),
        guard_gaps=not recipe.published,
        search=search,
        search_rows=recipe.search_rows,
        random_state=seed,
    )


def outer_splits(preset: str, **sizes: float | None) -> Splits:
    """A preset's splits for nested cross-validation, with those arguments of `Splits` that are not None."""
    given = {name: size for name, size in sizes.items() if size is not None}
    return replace(PRESETS[preset].outer if set(given) <= {"repeats"} else Splits(), **given)  # type: ignore[arg-type]


def _with_imputation(member: BaseEstimator) -> BaseEstimator:
    """A user's estimator, with mean imputation if it cannot take missing values."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import Pipeline

    if not hasattr(member, "predict_proba"):
        name = type(member).__name__
        raise InputError(f"The member {name} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    if get_tags(member).input_tags.allow_nan:
        return member
    steps = member.steps if isinstance(member, Pipeline) else [("member", member)]
    return Pipeline([("impute", SimpleImputer(keep_empty_features=True)), *steps])
