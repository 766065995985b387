"""Small curves for the checks and the headlines."""

import numpy as np
from hypothesis import strategies as st

from oddlight.vetting.curve import Detections

START = 60000.3


def curve_of(*bands, transient=True, period=np.nan, err=0.04, sign=0, unseen=(), seed=0):
    """Each band is (days, magnitudes); they are named g and r, and get noise of `err`."""
    time, mag = (np.concatenate(column).astype(float) for column in zip(*bands, strict=True))
    band = np.repeat(np.arange(len(bands)), [len(days) for days, _ in bands])
    mag += np.random.default_rng(seed).normal(0, err, len(mag))
    order = np.argsort(time, kind="stable")
    signs = np.broadcast_to(sign(time) if callable(sign) else sign, time.shape)
    limits = np.array(unseen, float).reshape(-1, 3) + np.array([START, 0, 0])
    columns = (START + time, mag, np.full(len(mag), err), band, signs)
    return Detections(*(c[order] for c in columns), ("g", "r"), transient, period, limits)


def supernova(days, peak=17.5):
    """Magnitudes: a rise of 15 days, and a fade of 0.04 mag a day."""
    days = np.asarray(days, float)
    return peak + np.where(days < 15, 1.5 * (1 - days / 15) ** 2, 0.04 * (days - 15))


_WAITS = st.sampled_from([1e-4, 0.02, 1.0, 3.0, 70.0, 400.0])
_POINTS = st.tuples(_WAITS, st.sampled_from([15.0, 18.0, 18.01, 19.0, 22.0]))


@st.composite
def any_curve(draw):
    bands = [draw(st.lists(_POINTS, min_size=least, max_size=40)) for least in (1, 0)]
    negative_after = draw(st.sampled_from([-1, 100, np.inf, np.inf]))
    return curve_of(
        *((np.cumsum([p[0] for p in b]), [p[1] for p in b]) for b in bands),
        transient=draw(st.booleans()),
        period=draw(st.sampled_from([np.nan, np.nan, 0.6])),
        sign=lambda time: np.where(time > negative_after, -1, 0),
        unseen=draw(st.sampled_from([(), [(-1, 0, 21)]])),
    )
