"""Learn the templates of `supernova_misfit` from the bundled model's supernovae.

python -m benchmarks.bundled_templates

They define a feature, so templates that differ from the released ones need a new feature name.
"""

import numpy as np
import polars as pl

import oddlight
from benchmarks import bundled_data as data
from benchmarks.common import data_folder
from oddlight.extraction import Recipe
from oddlight.extraction.default import templates
from oddlight.extraction.default.templates import AGES, KNOTS, LEVEL, TERMS, Templates

CLASSES = np.array(["SNIa"] * 3 + ["SNII"] * 3 + ["SNIbc", "SLSN"])  # of each template
ROUNDS, SETTLING_ROUNDS = 40, 3
PEAK_DAY = 19  # only to start from: the alignment is learned
PRIOR_OBJECTS, PRIOR_VARIANCE = 3, 0.1  # keep a covariance smooth where few curves reach


def outbursts_of(curves, catalog):
    columns = (
        {"object_id": c.name, "mjd": c.mjd, "band": np.where(c.is_g, "g", "r")}
        | {"mag": c.mag, "mag_err": c.err}
        for c in (curve[np.isfinite(curve.err)] for curve in curves)
    )
    read = oddlight.read(pl.concat(map(pl.DataFrame, columns)))
    labels = read.ids.replace_strict({curve.name: curve.label for curve in curves}).to_numpy()
    return templates.outbursts(Recipe("default", ("g", "r")).batch(read, catalog)), labels


def normal_equations(points, index, age):
    rows = slice(*points.offsets[index : index + 2])
    splines = templates.splines(points.day[rows] + age)
    design = np.column_stack([splines, splines * points.position[rows, None], points.mag[rows]])
    return design.T * points.weight[rows] @ design[:, :TERMS]


def learn(curves, catalog=None, seed=0):
    """By expectation-maximisation, with each curve's template and age drawn afresh each round."""
    points, labels = outbursts_of(curves, catalog)
    chosen, rng = np.flatnonzero(np.diff(points.offsets) > 1), np.random.default_rng(seed)
    allowed = np.where(labels[chosen, None] == CLASSES, 0, -np.inf)
    member = (allowed + rng.random(allowed.shape)).argmax(axis=1)
    brightest = [a + points.mag[a:b].argmin() for a, b in points.offsets[chosen[:, None] + [0, 1]]]
    age = abs(AGES + points.day[brightest, None] - PEAK_DAY).argmin(axis=1)
    # Without a distance only the shape is learned.
    shape = np.eye(TERMS) - (catalog is None) * np.outer(LEVEL, LEVEL) / KNOTS
    smooth, count = templates.smooth_changes(), len(CLASSES)
    fit = Templates(np.ones(count), np.zeros((count, TERMS)), np.tile(3 * smooth, (count, 1, 1)))
    for turn in range(ROUNDS):
        priors, constants = (fit.with_free_level() if catalog is None else fit).natural()
        if turn >= SETTLING_ROUNDS:
            odds = templates.log_likelihoods(points, priors, chosen)
            odds += (allowed + constants)[:, :, None] + rng.gumbel(size=odds.shape)
            member, age = np.divmod(odds.reshape(len(chosen), -1).argmax(axis=1), len(AGES))
        each = [normal_equations(points, *pair) for pair in zip(chosen, AGES[age], strict=True)]
        system = each + priors[member]
        doubt = np.linalg.inv(system[:, :TERMS])
        terms = np.einsum("nab,nb->na", doubt, system[:, TERMS]) @ shape
        for k, own in enumerate(member == np.arange(count)[:, None]):
            fit.share[k], fit.mean[k] = own.mean(), terms[own].mean(axis=0)
            apart = terms[own] - fit.mean[k]
            scatter = apart.T @ apart + shape @ doubt[own].sum(axis=0) @ shape
            scatter += PRIOR_OBJECTS * PRIOR_VARIANCE * smooth
            fit.covariance[k] = scatter / (own.sum() + PRIOR_OBJECTS)
    return fit


if __name__ == "__main__":
    supernovae = data.supernovae()
    context = pl.read_csv(data_folder() / "ztf-transients" / "context.csv")
    context = context.filter(pl.col("redshift") > 0).select("object_id", "redshift", "ebv")
    placed = set(context["object_id"])
    both = learn(supernovae), learn([c for c in supernovae if c.name in placed], context)
    np.savez(templates.FILE, **dict(zip(Templates._fields, zip(*both, strict=True), strict=True)))
