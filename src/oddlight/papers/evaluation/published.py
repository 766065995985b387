"""The sample behind the ALeRCE paper's Table 1, as its authors' released code selects it."""

import polars as pl

from oddlight.model.taxonomy import ALERCE_TAXONOMY

MERGED_CLASSES = {
    "EA": "E", "EB/EW": "E", "Ceph": "CEP", "RSCVn": "Periodic-Other", "SNIIn": "SNII",
}  # fmt: skip
MIN_DETECTIONS = 6  # in each of g and r
COUNTS = ("n_det_1", "n_det_2")
# Each flag's columns, and the value that an object must have.
TRANSIENT_FLAGS = {"flag_reference_change": 0, "flag_diffpos": 1}
VARIABLE_FLAGS = {
    "flag_corrected_g": 1, "flag_corrected_r": 1, "flag_ndubious_g": 0, "flag_ndubious_r": 0,
}  # fmt: skip
EXCLUDED_OBJECTS = """
ZTF18aarcypa ZTF18aavjcpf ZTF18aboebre ZTF18abslpjy ZTF18abtfgqr ZTF18abtmgfn ZTF18abtteyy
ZTF18abxbmqh ZTF18accnbgw ZTF18accngee ZTF18accnmri ZTF18acdvvgx ZTF18aceexmi ZTF18acefhxx
ZTF18acemhyb ZTF18acenqto ZTF18acetlrs ZTF18acpefgk ZTF18acurqaw ZTF18acvhggp ZTF18acvvppd
ZTF18acvvsnu ZTF18acwvcbz ZTF18aczebty ZTF18adbktyj ZTF19aacypbw ZTF19aadolpe ZTF19aapfnym
ZTF19aatevrp ZTF19aatmtne ZTF19aaydpzi ZTF19abqrrto ZTF20aacbwbm
""".split()  # noqa: SIM905

_CLASSES = [name for names in ALERCE_TAXONOMY.values() for name in names]
_SPELLINGS = {
    name.casefold(): MERGED_CLASSES.get(name, name) for name in (*_CLASSES, *MERGED_CLASSES)
}


def merge_classes(labels: pl.DataFrame) -> pl.DataFrame:
    """`object_id` and `label`, with subclasses merged into the paper's 15 classes."""
    merged = pl.col("label").str.to_lowercase().replace_strict(_SPELLINGS, default=pl.col("label"))
    return labels.select("object_id", label=merged).unique(maintain_order=True)


def failed_cuts(objects: pl.DataFrame) -> tuple[pl.Series, list[str]]:
    """Why the authors would leave out each object, or null; and notes on cuts that cannot be made.

    `objects` has `object_id`, the merged `label`, and whichever counts and flags are known.
    """
    label, notes = pl.col("label"), []
    is_transient = label.is_in(ALERCE_TAXONOMY["Transient"])
    cuts = [
        (label.is_in(_CLASSES), pl.format("its class, {}, is not among the paper's 15", label)),
        (~pl.col("object_id").is_in(EXCLUDED_OBJECTS), pl.lit("the paper's authors exclude it")),
    ]
    if set(COUNTS) <= set(objects.columns):
        reason = pl.lit(f"fewer than {MIN_DETECTIONS} detections in g or in r")
        cuts += [(pl.col(name) >= MIN_DETECTIONS, reason) for name in COUNTS]
    else:
        notes.append(f"Detections in g and r are not cut on: that takes {' and '.join(COUNTS)}.")
    for flags, applies in ((TRANSIENT_FLAGS, is_transient), (VARIABLE_FLAGS, ~is_transient)):
        cuts += [
            (~applies | (pl.col(name) == wanted), pl.lit(f"fails the paper's cut on {name}"))
            for name, wanted in flags.items()
            if name in objects.columns
        ]
    if absent := [name for name in TRANSIENT_FLAGS | VARIABLE_FLAGS if name not in objects.columns]:
        notes.append(f"Not cut on, since the input lacks them: {', '.join(absent)}.")
    reasons = pl.coalesce(pl.when(~passes.fill_null(False)).then(why) for passes, why in cuts)
    return objects.select(reasons).to_series(), notes
