"""Dividing a branch's training objects into cohorts, and fitting and calibrating each."""

import warnings
from dataclasses import dataclass

import numpy as np

from oddlight.detectors.calibration import Calibration
from oddlight.detectors.registry import DetectorKind
from oddlight.extraction import default, describe
from oddlight.extraction.registry import look_up
from oddlight.model.cohorts import (
    N_STAGES,
    PROFILE_LEVELS,
    Branch,
    Cohort,
    NamedColumns,
    SecondOpinion,
    SingleTest,
    stage_of,
)
from oddlight.model.routing import Router
from oddlight.model.sampling import SamplingCorrection

MIN_VALUES = 5  # objects that must have a feature for it to be learned
# Objects: a cohort needs half of those that were viewed, within these bounds. The upper lets a
# p-value of 0.01 rest on several.
_COHORT_SIZES = (30, 400)
_MIN_CALIBRATING = 10  # objects
_MIN_CORRECTED = 100  # objects: with fewer, the effect of sampling cannot be measured
_MIN_COVERAGE = 0.02  # of a cohort: a rarer feature belongs to the next stage
_TRANSIENT_SHARE = 0.6  # of a branch's objects, for it to be a branch of transients
# The templates of supernovae have a say if they fit this share of it with these log odds.
_SUPERNOVA_SHARE, _CLEAR_FIT = 0.5, -1.0
_OUTBURST_NAMES = {name for family in default.OUTBURST_FAMILIES for name in family.names}
# Of a transient: a feature, the direction in which it is strange, its weight, and the -log10 p from
# which it counts. Dust and cooling explain a red colour; little explains a blue one, or a repeat.
_TESTED_ALONE = (
    ("colour_for_fading", -1, 7.0, 1.0),
    ("colour_30d", -1, 7.0, 1.0),
    ("second_outburst", 1, 18.0, 2.0),
    ("overall_rate", 1, 18.0, 2.0),
    ("outburst_peak", -1, 12.0, None),  # only beyond all others: a very near one is a discovery too
)


@dataclass(frozen=True)
class Sample:
    """The training rows: those of the table, then any earlier views of them.

    Attributes
    ----------
    X : ndarray, shape (rows, names)
    names : list of str
    source : ndarray of int
        The row that each row is a view of, or its own.
    objects, label, arrival : ndarray of int
        Each row's object, its class, and the branch to which the router sends it.
    router : Router
    kind : DetectorKind
    seed : int
    """

    X: np.ndarray
    names: list[str]
    source: np.ndarray
    objects: np.ndarray
    label: np.ndarray
    arrival: np.ndarray
    router: Router
    kind: DetectorKind
    seed: int

    def count(self, chosen: np.ndarray) -> int:
        """The number of objects among the chosen rows."""
        return len(np.unique(self.objects[chosen]))

    def rows(self, chosen: np.ndarray, avoid: np.ndarray) -> np.ndarray:
        """The chosen rows, less those to `avoid` where their object has others."""
        has_other = np.isin(self.objects, self.objects[chosen & ~avoid], kind="table")
        return np.flatnonzero(chosen & ~(avoid & has_other))


def fit_branch(
    sample: Sample, index: int, inputs: list[str], is_transient: np.ndarray, *, on_difference: bool
) -> Branch:
    """Fit a detector for each stage that has enough objects, with a redshift and without.

    Parameters
    ----------
    sample : Sample
    index : int
        Of the branch.
    inputs : list of str
        The features that detectors may use.
    is_transient : ndarray of bool
        For each row of the table.
    on_difference : bool
        Whether outbursts were measured on difference fluxes, and the rest on total ones.

    Returns
    -------
    Branch
    """
    values = NamedColumns(sample.X, sample.names)
    member = sample.router.branch_of_class[sample.label] == index
    is_view = sample.source != np.arange(len(member))
    transient = bool(is_transient[member[~is_view]].mean() > _TRANSIENT_SHARE)
    stage = stage_of(values, transient=transient)
    usable = ~is_view | (stage < stage[sample.source])
    if on_difference:
        # A transient's total light is mostly its host's; a star's difference flux is arbitrary.
        inputs = [n for n in inputs if (n in _OUTBURST_NAMES) == transient or not _is_measured(n)]
    misfit = values[default.SECOND_OPINION][member & ~is_view]
    if not transient or np.mean(misfit < _CLEAR_FIT) < _SUPERNOVA_SHARE:
        inputs = [name for name in inputs if name != default.SECOND_OPINION]

    luminous = np.isfinite(values["absolute_mag"]) & ("absolute_mag" in inputs)
    groups = [(usable, [name for name in inputs if name not in default.LUMINOSITIES])]
    enough = np.clip(sample.count(member) / 4, _MIN_CALIBRATING, _COHORT_SIZES[1])
    if sample.count(member & luminous) >= enough:
        groups.append((usable & luminous, inputs))

    cohorts: list[Cohort] = []
    numbers = []
    for eligible, own in groups:
        viewed = sample.count(member & eligible & is_view)
        least = np.clip(viewed / 2, *_COHORT_SIZES) if viewed else _COHORT_SIZES[1]
        number = _group_stages(sample, member & eligible, stage, least)
        numbers.append(len(cohorts) + number)
        for each in np.unique(number):
            here = eligible & (number[stage] == each)
            rows = sample.rows(member & here, avoid=luminous)
            rows = rows[np.unique(sample.objects[rows], return_index=True)[1]]
            # Normal objects arrive by the router, its mistakes included, so those calibrate.
            checks = sample.rows((sample.arrival == index) & here, avoid=luminous)
            checks = checks if len(checks) >= _MIN_CALIBRATING else rows
            needed = max(MIN_VALUES, _MIN_COVERAGE * len(rows) * number.any())
            columns = _columns(sample, rows, own, needed)
            cohorts.append(_fit_cohort(sample, index, rows, checks, columns, transient))
    return Branch(cohorts, np.array([numbers[0], numbers[-1]]), transient)


def _group_stages(
    sample: Sample, member: np.ndarray, stage: np.ndarray, least: float
) -> np.ndarray:
    """A cohort's number for each stage. A stage with too few objects joins the next."""
    number, start = np.zeros(N_STAGES, int), 0
    for end in range(1, N_STAGES):
        sides = ((stage >= start) & (stage < end), stage >= end)
        if min(sample.count(member & side) for side in sides) >= least:
            number[end:] += 1
            start = end
    return number


def _columns(sample: Sample, rows: np.ndarray, inputs: list[str], needed: float) -> np.ndarray:
    offered = np.flatnonzero(np.isin(sample.names, inputs))
    counts = np.isfinite(sample.X[np.ix_(rows, offered)]).sum(axis=0)
    return offered[counts >= min(needed, counts.max())]


def _fit_cohort(
    sample: Sample,
    branch: int,
    rows: np.ndarray,
    checks: np.ndarray,
    columns: np.ndarray,
    transient: bool,
) -> Cohort:
    """Learn from `rows`, one for each object, and calibrate on `checks`."""
    router, kind = sample.router, sample.kind
    X, label = sample.X[np.ix_(rows, columns)], sample.label[rows]
    known = None if router.forest is None else np.array(router.classes)[label]
    scorer = kind.fit(X, known, branch=router.branches[branch], seed=sample.seed)
    row_of_object = np.full(sample.objects.max() + 1, -1, np.int32)
    row_of_object[sample.objects[rows]] = np.arange(len(rows))

    normal = sample.X[np.ix_(checks, columns)]
    names = [sample.names[column] for column in columns]
    tests = _single_tests(normal, names) if transient and kind.classifies else []
    raw = scorer.score_matrix(normal, row_of_object[sample.objects[checks]].astype(int))
    second = None
    if default.SECOND_OPINION in names:
        second = SecondOpinion.fit(names.index(default.SECOND_OPINION), normal, raw)
        raw = second.blend(normal, raw)
    raw = raw + sum(test.score(normal) for test in tests)
    calibration, correction = Calibration.fit(raw), None
    if "outburst_days" in sample.names and len(checks) >= _MIN_CORRECTED:
        values = NamedColumns(sample.X[checks], sample.names)
        correction = SamplingCorrection.fit(calibration(raw), values)
    profile = _profile(X, label, len(router.classes))
    classes = np.unique(label)
    return Cohort(
        scorer, columns, classes, row_of_object, profile, calibration, tests, correction, second
    )


def _is_measured(column: str) -> bool:
    """Whether it is one of our own features of a light curve, and not a catalogue's or a user's."""
    return look_up(column) is not None and describe(column).min_points > 0


def _single_tests(X: np.ndarray, names: list[str]) -> list[SingleTest]:
    tests = []
    for name, sign, weight, start in _TESTED_ALONE:
        values = sign * NamedColumns(X, names)[name]
        values = np.sort(values[np.isfinite(values)])
        if len(values) >= MIN_VALUES:
            # The record holder is left out, so that it can be beyond the others.
            calibration = Calibration.fit(values[:-1] if start is None else values)
            begin = calibration.surprise[-1] if start is None else start
            tests.append(SingleTest(names.index(name), sign, weight, begin, calibration))
    return tests


def _profile(X: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    """`PROFILE_LEVELS` of each feature in each class; all the rows' where a class has too few."""
    profile = np.empty((n_classes, X.shape[1], len(PROFILE_LEVELS)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        profile[:] = np.nanquantile(X, PROFILE_LEVELS, axis=0).T
        for index in np.unique(label):
            own = X[label == index]
            enough = np.isfinite(own).sum(axis=0) >= MIN_VALUES
            if enough.any():
                profile[index, enough] = np.nanquantile(own[:, enough], PROFILE_LEVELS, axis=0).T
    return profile
