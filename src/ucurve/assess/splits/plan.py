"""The splits that every method will share, made from ``cv=`` and its companions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ucurve.assess.records import Validation
from ucurve.assess.splits.schemes import (
    MOST_PAIRED_FOLDS,
    FoldAssigner,
    Split,
    forward_splits,
    partition_splits,
    single_split,
)
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.data.stream.hashing import MOST_FOLDS
from ucurve.data.stream.stream import Stream
from ucurve.errors import InputError, check_between, check_choice, check_whole, count
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.criteria import CRITERIA

FOLDS = 10
TEST_SHARE = 0.25
MOST_SPLITS = 10_000

Round = tuple[Split, ...]


@dataclass(frozen=True)
class Labels:
    """A label for each row, as its position among ``names``."""

    codes: Ints
    names: Sequence[str]


@dataclass(frozen=True)
class Scheme:
    """How to hold rows out. ``cv`` is a number, a name, labels, a splitter or None.

    Rows of one of the ``groups`` are held out together. Standard errors go by the ``clusters``.
    """

    cv: Any = FOLDS
    groups: Ints | None = None
    times: Floats | None = None
    repeats: int = 1
    test_share: float | None = None
    seed: int = 0
    clusters: tuple[Ints, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The splits of a run.

    Knobs are scored on the ``rounds``, one a repeat, or else by leaving out each row. Choices are
    tested on the ``nested`` splits.
    """

    validation: Validation
    everything: Rows
    rounds: tuple[Round, ...] = ()
    nested: Round = ()
    groups: Ints | None = None
    times: Floats | None = None
    clusters: tuple[Ints, ...] = ()

    @property
    def splits(self) -> list[Split]:
        return [split for splits in self.rounds for split in splits]

    @property
    def leaves_rows_out(self) -> bool:
        return self.validation.scheme == "loo" and not self.rounds

    @cached_property
    def training_sets(self) -> set[Rows]:
        inner = (split for outer in self.nested for split in outer.inner)
        return {split.train for split in (*self.splits, *self.nested, *inner)}

    @property
    def fewest(self) -> int:
        """The rows of the smallest training set."""
        return min([len(self.everything) - self.leaves_rows_out, *map(len, self.training_sets)])

    @property
    def fits(self) -> int:
        return 1 + len(self.training_sets)


def make_plan(sample: Sample, scheme: Scheme, *, nest: bool) -> Plan:
    """Split a sample's rows. Only with ``nest`` is each training set split again."""
    name, n = _name(scheme), len(sample)
    seed = check_whole("seed", scheme.seed, least=0)
    assigner = FoldAssigner(n, scheme.groups, seed, sample.response.strata(sample.y))
    if name != "none" and assigner.units < 2:
        raise InputError("All rows are in one group, so none can be held out.")
    nest_with = assigner if nest else None
    rounds = _rounds(name, scheme, sample, assigner, nest_with)
    nested = tuple(split for splits in rounds for split in splits) if nest else ()
    if name == "loo" and nest:
        fold_of_row = assigner.assign(np.arange(n), min(FOLDS, assigner.units))
        nested = partition_splits(fold_of_row, assigner)
    validation = Validation(
        scheme=name,
        folds=len(rounds[0]) if rounds else n * (name == "loo"),
        repeats=max(len(rounds), 1),
        grouped=scheme.groups is not None,
        seed=seed,
    )
    first = nested or (rounds[0] if rounds else ())
    everything = first[0].train.partition.without() if first else Rows.everything(n)
    clusters = scheme.clusters or (() if scheme.groups is None else (scheme.groups,))
    return Plan(validation, everything, rounds, nested, scheme.groups, scheme.times, clusters)


def check_streamed_folds(folds: int, *, nest: bool) -> None:
    """A stream can't be split again, so only pairs of its folds can nest."""
    least, most = (3, MOST_PAIRED_FOLDS) if nest else (2, MOST_FOLDS)
    if not least <= folds <= most:
        raise InputError(
            f"The streamed rows are in {count(folds, 'fold')}, and need {least} to {most}.",
            hint="Use cv=10, on enough rows or groups to fill them.",
        )


def streamed_plan(stream: Stream, *, validate: bool, nest: bool) -> Plan:
    """The folds that a stream's rows were divided into."""
    folding, everything = stream.encoder.folding, stream.partition.without()
    if not validate:
        return Plan(Validation("none", 0, 1, False, folding.seed), everything)
    check_streamed_folds(folds := len(stream.labels), nest=nest)
    nest_with = FoldAssigner(0, None, 0) if nest else None
    splits = partition_splits(stream.partition, nest_with, stream.labels)
    name = "k-fold" if folding.column is None else "given"
    validation = Validation(name, folds, 1, folding.group is not None, folding.seed)
    return Plan(validation, everything, (splits,), splits if nest else ())


def _name(scheme: Scheme) -> str:
    """The kind of scheme, once its settings are known to fit together."""
    cv = scheme.cv
    if isinstance(cv, str):
        if cv in CRITERIA and cv != "loocv":
            raise InputError(f"{cv!r} is no way to split rows.", hint=f'Use select="{cv}".')
        check_choice("way to cross-validate called", cv, ("loo", "holdout"))
        name = cv
    elif isinstance(cv, Labels) or hasattr(cv, "split"):
        name = "given"
    else:
        name = "none" if cv is None else "k-fold"
    if scheme.times is not None:
        if name not in ("k-fold", "none") or scheme.groups is not None:
            raise InputError(
                "time= makes its own folds.",
                hint="It takes a number in cv=, and goes with neither group= nor fold=.",
            )
        name = "time" if name == "k-fold" else name
    if check_whole("repeats", scheme.repeats, 1) > 1 and name not in ("k-fold", "holdout"):
        raise InputError("Only random folds and the holdout can be repeated.")
    if scheme.test_share is not None and name != "holdout":
        raise InputError("Only the holdout has a test share.", hint='Add cv="holdout".')
    return name


def _rounds(
    name: str,
    scheme: Scheme,
    sample: Sample,
    assigner: FoldAssigner,
    nest_with: FoldAssigner | None,
) -> tuple[Round, ...]:
    cv, repeats = scheme.cv, range(scheme.repeats)
    if name == "none" or (name == "loo" and scheme.groups is None):
        return ()
    if name == "loo":
        assert scheme.groups is not None
        _check_splits(assigner.units)
        return (partition_splits(scheme.groups, None),)
    if name == "given":
        return (_given(cv, sample, assigner, nest_with),)
    if name == "holdout":
        share = TEST_SHARE if scheme.test_share is None else scheme.test_share
        share = check_between("The test share", share, 0.01, 0.99)
        _check_splits(len(repeats))
        return tuple((single_split(assigner.draw(share), nest_with, "0"),) for _ in repeats)
    folds = check_whole("The number of folds", cv, least=2)
    if scheme.times is not None:
        _check_splits(folds)
        return (forward_splits(scheme.times, folds, nest_with is not None),)
    if folds > max(assigner.units, FOLDS):
        raise InputError(
            f"Can't make {folds:,} folds of {count(assigner.units, assigner.unit)}.",
            hint=f"Set cv= to {assigner.units} or less.",
        )
    folds = min(folds, assigner.units)
    _check_splits(folds * len(repeats))
    index = np.arange(len(sample))
    return tuple(partition_splits(assigner.assign(index, folds), nest_with) for _ in repeats)


def _given(
    cv: Any, sample: Sample, assigner: FoldAssigner, nest_with: FoldAssigner | None
) -> Round:
    if not isinstance(cv, Labels):
        roles = _roles(cv, sample, assigner.groups)
        tested = np.sum([role == 1 for role in roles], axis=0)
        if (tested != 1).any() or any(role.max() > 1 for role in roles):
            return tuple(single_split(role, nest_with, str(i)) for i, role in enumerate(roles))
        cv = Labels(np.argmax(roles, axis=0), [str(i) for i in range(len(roles))])
    if len(cv.names) < 2:
        raise InputError("All rows are in one fold, so none can be held out.")
    _check_splits(len(cv.names))
    if assigner.groups is not None:
        fold_of_group = np.empty(assigner.units, dtype=np.int64)
        fold_of_group[assigner.groups] = cv.codes
        if (fold_of_group[assigner.groups] != cv.codes).any():
            raise InputError(
                "The given folds part the rows of a group.",
                hint="Keep each group in one fold, or give only one of the two.",
            )
    return partition_splits(cv.codes, nest_with, cv.names)


def _roles(splitter: Any, sample: Sample, groups: Ints | None) -> list[Ints]:
    """The rows' roles in each split of a scikit-learn splitter: 0 to train, 1 to test, else 2."""
    roles: list[Ints] = []
    try:
        for train, test in splitter.split(sample.X, sample.y):
            role = np.full(len(sample), 2, dtype=np.int8)
            role[train], role[test] = 0, 1
            if not 0 < (role == 0).sum() == len(train) or not len(test):
                raise ValueError("its sets must be disjoint, not empty and without repeats")
            if groups is not None and np.isin(groups[test], groups[train]).any():
                raise InputError(
                    "it parts the rows of a group.",
                    hint="Use one that heeds groups, such as GroupKFold, or leave out group=.",
                )
            roles.append(role)  # type: ignore[arg-type]
            _check_splits(len(roles))
    except (ValueError, IndexError) as error:
        raise InputError(f"The splitter can't split these rows: {error}") from error
    if not roles:
        raise InputError("The splitter gave no splits.")
    return roles


def _check_splits(splits: int) -> None:
    if splits > MOST_SPLITS:
        raise InputError(
            f"That is {splits:,} splits; the limit is {MOST_SPLITS:,}.", hint="Use cv=10."
        )
