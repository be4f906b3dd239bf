"""skyjury fit classify"""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from skyjury.cli import options as shared
from skyjury.cli.fit import FitOptions, run_fit
from skyjury.cli.terminal import command_line, note, progress_bar, show
from skyjury.run.cluster import open_cluster


def classify(
    train: list[str],
    /,
    *,
    options: FitOptions,
    classes: str | None = None,
    match_case: bool = False,
    threshold: float | None = None,
    purity: float | None = None,
    agreement: Annotated[bool | None, Parameter(negative="--no-agreement")] = None,
    shares: str | None = None,
    trust_gaps: bool = False,
    temper: Annotated[bool, Parameter(negative="--no-temper")] = True,
    combiner: str | None = None,
    tune: str | None = None,
    folds: int | None = None,
    by: str | None = None,
    bins: str | None = None,
    out_of_fold: Path | None = None,
    nested: bool = False,
    outer_folds: int | None = None,
    repeats: int | None = None,
    test_share: float | None = None,
) -> None:
    """Learn class probabilities and verdicts from labelled objects.

    Parameters
    ----------
    train
        Catalogues or folders with measurements and a class.
    classes
        A,B,..: the classes to learn; other rows are not trained on. A=B+C makes one class of B and C.
    match_case
        Keep labels apart that differ only in case, such as Sa and SA.
    threshold
        The probability that a verdict needs; 0.8 by default.
    purity
        Pick each class's threshold so that its verdicts reach this purity on held-out rows.
    agreement
        Whether each member must reach the threshold too. By default only paper-vote asks that.
    shares
        A=0.9,B=0.1: the class priors of the survey. `estimate` finds them from the unlabelled rows.
    trust_gaps
        Take missing values as evidence even where the unlabelled rows show that they mean something else.
    temper
        Make the answers for the training file's unlabelled rows less sure, if those lie between the classes.
    combiner
        calibrated, vote or stack, in place of the preset's.
    tune
        Any of grid,backward,pca: what each member tries, inside its training folds.
    folds
        The number of folds on which the members are combined and scored.
    by
        The column in whose bins each class is scored; by default a magnitude.
    bins
        A,B,..: the edges of those bins.
    out_of_fold
        Write the training rows' answers here, each from members that did not see it.
    nested
        Then score the whole fit by nested cross-validation. The next three options imply this one.
    outer_folds
        Its number of outer folds.
    repeats
        How often its splits are drawn.
    test_share
        Hold out this fraction of the rows, in place of outer folds.
    """
    from skyjury.classification.validation import Splits
    from skyjury.io.writers import check_format, write_table
    from skyjury.models.classify import Classifier

    sizes: dict[str, Any] = {"folds": outer_folds, "repeats": repeats, "test_share": test_share}
    sizes = {name: size for name, size in sizes.items() if size is not None}
    Splits(**sizes)  # a mistake in them should not wait for the fit
    if out_of_fold:
        check_format(out_of_fold)
        inputs = [*train, options.labels, options.apply_to]
        shared.check_outputs([options.output, options.report, out_of_fold], inputs, options.overwrite)
    model = run_fit(
        Classifier,
        train,
        options,
        classes=classes,
        match_case=match_case,
        threshold=threshold,
        purity=purity,
        agreement=agreement,
        shares=shares,
        trust_gaps=trust_gaps,
        temper=temper,
        combiner=combiner,
        tune=tune,
        folds=folds,
        by=by,
        bins=bins,
    )
    if out_of_fold:
        provenance = model.provenance(command_line())
        write_table(out_of_fold, model.out_of_fold(), overwrite=options.overwrite, provenance=provenance)
        note(f"Wrote {out_of_fold}.")
    if nested or sizes:
        rows = {name: getattr(options, name) for name in ("where", "labels", "radius", "apply_to", "rename")}
        with open_cluster(options.workers, options.scheduler) as executor, progress_bar("Cross-validating"):
            evaluation = model.cross_validate(train, executor=executor, **sizes, **rows)
        show(evaluation)
