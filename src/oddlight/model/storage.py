"""The model file: a zip of plain arrays and a versioned JSON manifest. Never a pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oddlight import __version__
from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.model.layout import check_layout, from_format_1, single_branch
from oddlight.parallel import map_slices

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 4 << 30
_MANIFEST = "manifest.json"
_ARRAYS_PER_SLICE = 64
_ONLY_BRANCH = "only-branch"  # a member that names the one branch to use
DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError
)  # fmt: skip


def _entry(name: str) -> zipfile.ZipInfo:
    undated = zipfile.ZipInfo(name)
    undated.compress_type = zipfile.ZIP_DEFLATED
    return undated


def write_state(state: dict[str, Any], path: Path) -> None:
    """Save nested dicts and lists of arrays and JSON values. Equal states give equal files."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def store(array: np.ndarray | np.generic) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"arrays/{len(archive.filelist)}"
            # The values' first bytes together, then their second: it compresses twice as well.
            planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
            archive.writestr(_entry(name), planes.tobytes(), compresslevel=2)
            return {"$array": name, "dtype": array.dtype.str, "shape": array.shape}

        manifest = {"format_version": FORMAT_VERSION, "oddlight_version": __version__, **state}
        archive.writestr(_entry(_MANIFEST), json.dumps(manifest, default=store))


def with_branch(content: bytes, branch: str | None) -> bytes:
    """A model file that uses only one branch of another, without compressing it again."""
    if branch is None:
        return content
    with zipfile.ZipFile(buffer := io.BytesIO(content), "a") as archive:
        archive.writestr(_entry(_ONLY_BRANCH), branch)
    return buffer.getvalue()


def read_state(content: bytes, path: Path) -> dict[str, Any]:
    """Read what `write_state` saved, in today's layout. A damaged file raises one of `DAMAGE`.

    Raises
    ------
    OddlightError
        If the file is too large, or of a newer format.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
            raise OddlightError(f"{path}: the model unpacks to more than the limit of 4 GB")
        state = json.loads(archive.read(_MANIFEST))
        if (version := state["format_version"]) > FORMAT_VERSION:
            raise OddlightError(
                f"{path}: model format {version} is newer than this oddlight reads "
                f"({FORMAT_VERSION}); upgrade oddlight"
            )
        only = archive.read(_ONLY_BRANCH).decode() if _ONLY_BRANCH in archive.namelist() else None
        if only is not None:
            names = state["router"]["branches"]
            state["branches"] = [state["branches"][names.index(only)]]
        places = list(_array_places(state))

        def load(start: int, stop: int) -> None:
            for holder, key in places[start:stop]:
                holder[key] = _array(archive.read(holder[key]["$array"]), holder[key], version)

        map_slices(load, len(places), _ARRAYS_PER_SLICE)
    state = from_format_1(state) if version == 1 else state
    state = state if only is None else single_branch(state, only)
    check_layout(state)
    return state


def _array_places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each dict or list that refers to an array, with the reference's key."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict) and isinstance(value.get("$array"), str):
            yield node, key
        elif isinstance(value, dict | list):
            yield from _array_places(value)


def _array(raw: bytes, reference: dict[str, Any], version: int) -> np.ndarray:
    if version == 1:
        return np.lib.format.read_array(io.BytesIO(raw), allow_pickle=False)
    dtype = np.dtype(reference["dtype"])
    planes = np.frombuffer(raw, np.uint8).reshape(dtype.itemsize, -1)
    return np.stack(list(planes), axis=1).view(dtype).reshape(reference["shape"])
