"""The images in an object's latest alert."""

import base64
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError

_CLIPPED = 0.15  # percent of the pixels, at each end
_SOFTENING = 0.3  # of the range: the stretch is linear below this, and logarithmic above


def cutout_images(curves: LightCurves | None, run_folder: Path) -> list[tuple[str, str]]:
    """One object's cutouts as names and base64 PNGs: those a stream kept, or else its file's."""
    if curves is None:
        return []
    from oddlight.io import cutouts

    sources = (run_folder / "cutouts", curves.objects.row(0, named=True).get("cutout_source"))
    for source in filter(None, sources):
        with suppress(OddlightError, OSError):
            if images := cutouts(str(source), curves.ids[0]):
                return [(name, _png(i)) for name, i in images.items() if np.isfinite(i).any()]
    return []


def _png(image: np.ndarray) -> str:
    """Stretched to show both the noise and the source; FITS rows run from the bottom up."""
    low, high = np.percentile(image[np.isfinite(image)], [_CLIPPED, 100 - _CLIPPED])
    linear = np.nan_to_num(np.clip((image - low) / (high - low or 1), 0, 1))
    levels = np.arcsinh(linear / _SOFTENING) / np.arcsinh(1 / _SOFTENING)
    png = io.BytesIO()
    Image.fromarray((255 * levels[::-1]).astype(np.uint8)).save(png, "png")
    return base64.b64encode(png.getvalue()).decode()
