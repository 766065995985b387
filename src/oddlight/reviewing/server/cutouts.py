"""The images in an object's latest alert."""

import base64
import io

import numpy as np
from PIL import Image

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError


def cutout_images(curves: LightCurves | None) -> list[tuple[str, str]]:
    """One object's cutouts as names and base64 PNGs, if their file can still be read."""
    if curves is None or not (source := curves.objects.row(0, named=True).get("cutout_source")):
        return []
    from oddlight.io import cutouts

    try:
        images = cutouts(source, curves.ids[0])
    except (OddlightError, OSError):
        return []
    return [(name, _png(image)) for name, image in images.items() if np.isfinite(image).any()]


def _png(image: np.ndarray) -> str:
    """Stretched to show both the noise and the source; FITS rows run from the bottom up."""
    from astropy.visualization import AsinhStretch, PercentileInterval

    levels = np.nan_to_num((AsinhStretch(0.3) + PercentileInterval(99.7))(image))
    png = io.BytesIO()
    Image.fromarray((255 * levels[::-1]).astype(np.uint8)).save(png, "png")
    return base64.b64encode(png.getvalue()).decode()
