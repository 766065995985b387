"""The columns of each table in a study's report, and what they mean."""

from oddlight.papers.study.findings import TOP

_LABEL = {"label": "An object counts under each of its labels."}
_FLAGGED = {"flagged": "The label's objects that score above the threshold."}
_FEATURE = {"description": "What the feature measures.", "feature": "Its column's name."}
_KS = "Kolmogorov-Smirnov statistic: the largest gap between the two cumulative distributions."
_CATEGORY = (
    "The paper's class of the driver: colour, physical variability, modelling artefact or other. "
    "A flag is a sampling systematic only if the test finds so, and a possible one if its driver "
    "is sensitive to sampling and the test did not run or was not decisive. Bad photometry can "
    "pass for variability: look at the light curve."
)
_STABILITY = "The share of the seeds that flag the object."
_TAIL = "outside the whole sample's central 90%"

FLAG_RATES = {
    **_LABEL,
    "total": "Its objects.",
    **_FLAGGED,
    "fraction": "Flagged over total. For the training objects, the threshold sets it.",
    **dict.fromkeys(("fraction_low", "fraction_high"), "Its 95% Wilson interval, for this fit."),
    **dict.fromkeys(("p05", "median", "p95"), "The 5th, 50th and 95th percentiles of the score."),
}
STABILITY = {
    **_LABEL,
    "flagged": "Objects flagged by the first seed, which the rest of this report uses.",
    "every_seed": "Objects flagged by all the seeds.",
    "any_seed": "Objects flagged by at least one.",
    **dict.fromkeys(("lowest_fraction", "highest_fraction"), "The flag rate's range over seeds."),
}
MATCHED_CONTROL = {
    **_LABEL,
    "total": "Its objects.",
    "pairs": "Those that found a control.",
    "fraction": "The share of those that is flagged.",
    "control": "The share of their controls that is flagged.",
    **dict.fromkeys(("control_low", "control_high"), "Its 95% Wilson interval."),
    "p_value": "McNemar's exact test that both are flagged equally often.",
}
MATCHED_MEDIANS = "Of the paired objects / of their controls."
SAMPLING_COUNTS = {
    **_LABEL,
    **_FLAGGED,
    "explains": "At least half of the stand-ins are flagged on the object's epochs and not on "
    "ordinary ones, and one scores as high as the object.",
    "contributes": "The same, but the object outscores them all.",
    "inconclusive": "At least half are flagged, but too many of those are on ordinary epochs as "
    "well. Periodic stand-ins do this, since the move breaks their period.",
    "does_not_explain": "Fewer than half are flagged.",
    "stand_in_rate": "The share of all these stand-ins that is flagged. With ordinary "
    "sampling it is near the training objects' flag rate.",
}
FEATURES = {
    **_FEATURE,
    "unit": "Its unit, if it has one.",
    "category": "What the paper suspects of a flag that this feature drives.",
    "ks": f"{_KS} Here of the labelled and the unlabelled objects.",
}
FIDELITY = {
    "held_out": "The objects that the surrogate did not see.",
    "r2": "The share of the variance of their scores that it explains (of the logarithm, for a "
    "reconstruction error).",
    "spearman": "The rank correlation of its predictions with their scores.",
    "same_flag": "The share of them that it puts on the same side of the threshold.",
    "flagged_recovered": "The share of the flagged ones that it flags too.",
}
SHAP_OVERLAP = {
    **_LABEL,
    "top": f"The features compared: the {TOP} with the largest mean absolute SHAP value.",
    "shared": "How many are in the top of both the flagged and the normal objects.",
    "flagged_only": "Those in the top of the flagged objects alone.",
}
SELECTION = {
    **_FEATURE,
    "non_tail": "The non-tail objects whose leading tail feature it is. One makes it a candidate.",
    "tail": "The tail objects that it drives.",
    "ks": f"{_KS} Here of the group's flagged and normal objects.",
    "p_value": "That test's p-value, not corrected for the number of features.",
    "selected": "Whether it is a candidate with a p-value below 0.05.",
}
CLASSIFIERS = {
    "classifier": "scikit-learn's, with its default settings.",
    "features": "Whether it had all the features or the selected ones.",
    "n_features": "How many that is.",
    "auc": "The chance that it ranks a flagged object above a normal one.",
    "auc_std": "The standard deviation over folds of the column before.",
    "precision": "The share of the objects that it calls flagged which are.",
    "precision_std": "The standard deviation over folds of the column before.",
    "recall": "The share of the flagged objects that it finds.",
    "recall_std": "The standard deviation over folds of the column before.",
}
DRIVER_COUNTS = {
    **_LABEL,
    "category": _CATEGORY,
    "tail": f"Flagged objects whose driver lies {_TAIL}.",
    "non_tail": "The other flagged objects.",
    "total": "Both together.",
}
DRIVERS = {
    "object_id": "The object.",
    "score": "The detector's score; higher is stranger.",
    "stability": _STABILITY,
    "driver": "The feature that raises its score most. There is none if every feature lowers it.",
    **dict.fromkeys(("value", "unit"), "The object's value of that feature."),
    "shap": "How much it raises the surrogate's prediction.",
    "tail": f"Whether that value lies {_TAIL}.",
    "sampling": "Whether its sampling explains the flag.",
    "category": "As in the table above.",
}
COLOUR_COUNTS = {
    **dict.fromkeys(("x", "y"), "The diagram's two colours."),
    **dict.fromkeys(
        ("tail_inside", "tail_outside", "non_tail_inside", "non_tail_outside"),
        "Flagged objects, tail or non-tail, inside or outside the contour.",
    ),
}
SHARES = (
    "fraction", "fraction_low", "fraction_high", "lowest_fraction", "highest_fraction", "control",
    "control_low", "control_high", "stand_in_rate", "stability", "same_flag",
    "flagged_recovered",
)  # fmt: skip
