import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from oddlight.cli.app import main
from oddlight.io.surveys.dialects import use_dialects
from oddlight.parallel import compile_notice

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
compile_notice.said = True  # or what a test finds on stderr would depend on the kernel cache


@pytest.fixture(autouse=True)
def _forget_registered_dialects():
    yield
    use_dialects([])


@pytest.fixture(scope="session")
def real_data():
    """The folder of real light curves, which is not part of the repository."""
    if not os.environ.get("ODDLIGHT_DATA"):
        pytest.skip("ODDLIGHT_DATA does not point at the real data")
    return Path(os.environ["ODDLIGHT_DATA"])


@pytest.fixture
def cli(capsys):
    """Run a command in this process; gives its exit `code`, `out` and `err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run
