"""Reading alerts, against fastavro alone with each schema parsed once."""

import io
import json
import shutil
import tarfile
import tempfile
import time
from functools import cache
from pathlib import Path

import fastavro

from benchmarks.common import best_time, data_folder, print_table
from oddlight import read

COPIES = 1000
HEADER = fastavro.parse_schema(fastavro.read.HEADER_SCHEMA)


@cache
def parsed(text):
    return fastavro.parse_schema(json.loads(text), _ignore_default_error=True)


def decode(content):
    """The one record of an uncompressed container, as a dictionary."""
    stream = io.BytesIO(content)
    schema = parsed(fastavro.schemaless_reader(stream, HEADER)["meta"]["avro.schema"])
    for _count_then_size in range(2):
        fastavro.schemaless_reader(stream, "long")
    return fastavro.schemaless_reader(stream, schema)


def compare(case, contents, source):
    def peer():
        for content in contents():
            decode(content)

    read(source)
    theirs, ours = (
        1000 * best_time(work, 3, time.process_time) / COPIES
        for work in (peer, lambda: read(source))
    )
    return {"input": case, "fastavro ms": theirs, "oddlight ms": ours, "ratio": ours / theirs}


def cases(folder):
    for survey, pattern in (("ZTF", "ztf_avro/*/*.avro"), ("Rubin", "lsst_avro/v9*/*.avro")):
        samples = sorted((data_folder() / "formats").glob(pattern))
        night = folder / survey
        night.mkdir()
        for index in range(COPIES):
            shutil.copyfile(samples[index % len(samples)], night / f"{index}.avro")
        files = list(night.iterdir())
        yield compare(f"{survey} files", lambda files=files: map(Path.read_bytes, files), night)

    archive = folder / "night.tar"
    with tarfile.open(archive, "w") as packed:
        packed.add(folder / "ZTF", "night")

    def members():
        with tarfile.open(archive) as packed:
            for member in filter(tarfile.TarInfo.isfile, packed):
                yield packed.extractfile(member).read()

    yield compare("ZTF files in a tar archive", members, archive)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(list(cases(Path(scratch))))
