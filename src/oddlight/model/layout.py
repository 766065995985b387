"""A stored model's layout: bringing format 1 up to date, checking it, and keeping one branch."""

from typing import Any

import numpy as np

from oddlight.model.cohorts import N_STAGES

State = dict[str, Any]

_FORMAT_1_GATE_VOTES = 0.4
# Far under a half: a rare transient is unlike both sides, and must get through.
_GATE_VOTES, _GATE_VOTES_WITH_PAST = 0.1, 0.4


def from_format_1(state: State) -> State:
    """Each branch becomes one cohort with all the columns, and scores as it did."""
    scope, parents = state["scope"], state["router"]["branch_of_class"]
    profile = np.pad(state["profile"], ((0, 0), (0, 0), (0, 2)), constant_values=np.nan)
    branches = []
    for index, branch in enumerate(state["branches"]):
        scorer = branch["scorer"]
        if state["detector"] == "default":
            scorer |= {name: list(scorer[name].values()) for name in ("calibrations", "weights")}
        cohort = {
            "scorer": scorer,
            "columns": np.arange(len(state["columns"])),
            "classes": np.flatnonzero(parents == index),
            "row_of_object": branch["row_of_training_object"],
            "profile": profile,
            "calibration": branch["calibration"],
            "tests": [],
            "correction": None,
            "second": None,
        }
        branches.append(
            {
                "cohorts": [cohort],
                "cohort_of_stage": np.zeros((2, N_STAGES), int),
                "transient": scope["short_lived"][index],
            }
        )
    gate = scope["gate"] and {
        "forest": scope["gate"],
        "columns": scope["gate_columns"],
        "own_class": 0,
        "least_votes": _FORMAT_1_GATE_VOTES,
        "least_votes_with_past": _FORMAT_1_GATE_VOTES,
    }
    return state | {"branches": branches, "gate": gate}


def check_layout(state: State) -> None:
    """Raise ValueError unless the parts of a model fit each other."""
    router, width = state["router"], len(state["columns"])
    n_classes, n_objects = len(router["classes"]), len(state["training_ids"])
    _require(_width(state["scaler"]) == width, "its features and their scaling")
    _require(_widths(router) <= {width}, "its features and its router")
    parents = router["branch_of_class"]
    _require(parents.shape == (n_classes,), "its classes")
    _require(len(router["branches"]) == len(state["branches"]) == parents.max() + 1, "its branches")
    if state["gate"]:
        _require(_widths(state["gate"]) == {len(state["gate"]["columns"])}, "its scope")
    for branch in state["branches"]:
        numbers = branch["cohort_of_stage"]
        _require(numbers.shape == (2, N_STAGES), "its stages")
        _require(numbers.max() < len(branch["cohorts"]), "its stages")
        for cohort in branch["cohorts"]:
            own = len(cohort["columns"])
            _require(cohort["columns"].max() < width, "its features and a detector")
            _require(max(_widths(cohort["scorer"]), default=own) <= own, "a detector's features")
            _require(cohort["profile"].shape[:2] == (n_classes, own), "its typical values")
            _require(len(cohort["row_of_object"]) == n_objects, "its training objects")
            if evidence := cohort["scorer"].get("evidence"):
                sizes = (evidence["reference"].shape[1], cohort["scorer"]["extremes"].shape[1])
                _require({*sizes, _width(cohort["scorer"]["scaler"])} == {own}, "a detector")
                _require(cohort["row_of_object"].max() < len(evidence["reference"]), "a detector")


def _require(holds: bool, parts: str) -> None:
    if not holds:
        raise ValueError(f"the sizes disagree in {parts}")


def _width(scaler: State) -> int:
    sizes = {len(array) for array in scaler.values()} | {scaler["precision"].shape[1]}
    return sizes.pop() if len(sizes) == 1 else -1


def _widths(node: Any) -> set[int]:
    """The numbers of features that the forests and centres within a state take."""
    if isinstance(node, list):
        return set().union(*(_widths(item) for item in node if isinstance(item, dict)))
    if not isinstance(node, dict):
        return set()
    own = {node["n_features"]} if "n_features" in node and "roots" in node else set()
    if isinstance(node.get("centres"), np.ndarray) and "branch_of_class" in node:
        own.add(node["centres"].shape[1])
    return own.union(*map(_widths, node.values()))


def single_branch(state: State, name: str) -> State:
    """A labelled model of the one branch left in it. Its router's forest then marks its scope."""
    router, (branch,) = state["router"], state["branches"]
    index, forest = router["branches"].index(name), router["forest"]
    classes = np.flatnonzero(router["branch_of_class"] == index)
    objects = np.flatnonzero(forest["row_branch"] == index)
    only = forest["forests"][str(index)]  # it has one class, and so one tree
    cohorts = [
        cohort
        | {
            "classes": np.searchsorted(classes, cohort["classes"]),
            "profile": cohort["profile"][classes],
            "row_of_object": cohort["row_of_object"][objects],
        }
        for cohort in branch["cohorts"]
    ]
    rows = np.zeros(len(objects), np.int64)
    return state | {
        "training_ids": [state["training_ids"][row] for row in objects],
        "branches": [branch | {"cohorts": cohorts}],
        "router": {
            "branches": [name],
            "classes": [router["classes"][number] for number in classes],
            "branch_of_class": np.zeros(len(classes), int),
            "forest": forest | {"top": only, "forests": {"0": only}, "row_branch": rows},
            "branch_first": True,
        },
        "gate": {
            "forest": forest["top"],
            "columns": state["columns"],
            "own_class": index,
            "least_votes": _GATE_VOTES,
            "least_votes_with_past": _GATE_VOTES_WITH_PAST,
        },
    }
