"""The model file: a zip of plain arrays and a versioned JSON manifest. Never a pickle."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from oddlight import __version__
from oddlight.errors import OddlightError
from oddlight.files import replacing

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4 << 30
_MANIFEST = "manifest.json"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError)


def write_state(state: dict[str, Any], path: Path) -> None:
    """Save nested dicts and lists of arrays and JSON values. Equal states give equal files."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def entry(name: str) -> zipfile.ZipInfo:
            undated = zipfile.ZipInfo(name)
            undated.compress_type = zipfile.ZIP_DEFLATED
            return undated

        def store(array: np.ndarray | np.generic) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(entry(name), "w") as member:
                np.save(member, array, allow_pickle=False)
            return {"$array": name}

        manifest = {"format_version": FORMAT_VERSION, "oddlight_version": __version__, **state}
        archive.writestr(entry(_MANIFEST), json.dumps(manifest, default=store))


def read_state(path: Path) -> dict[str, Any]:
    """Read what `write_state` saved. A damaged file raises one of `DAMAGE`."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
            raise OddlightError(f"{path}: the model unpacks to more than the limit of 4 GB")
        text = archive.read(_MANIFEST)
        version = json.loads(text)["format_version"]
        if version > FORMAT_VERSION:
            raise OddlightError(
                f"{path}: model format {version} is newer than this oddlight reads "
                f"({FORMAT_VERSION}); upgrade oddlight"
            )

        def load(node: dict[str, Any]) -> Any:
            if not isinstance(node.get("$array"), str):
                return node
            with archive.open(node["$array"]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        return json.loads(text, object_hook=load)
