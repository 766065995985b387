"""The first run says that it compiles, and the result is kept wherever it can be."""

import os
import subprocess
import sys

import pytest

KERNEL = "from oddlight.parallel import kernel\n@kernel()\ndef double(x):\n    return 2 * x\n"
SCRIPT = (
    "import sys, oddlight; oddlight.__path__.append(sys.argv[1]);"
    "from oddlight.sample_kernel import double; print(double(2), double(2.5))"
)


@pytest.fixture
def run(tmp_path):
    """Calls a kernel whose own folder can hold no cache, and gives what it says on stderr."""
    (tmp_path / "sample_kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too, unlike permissions

    def call(home):
        environment = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home)}
        environment.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, "-c", SCRIPT, str(tmp_path)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert done.stdout == "4 5.0\n"
        return done.stderr

    return call


def test_a_read_only_package_is_cached_in_the_users_folder(run, tmp_path):
    assert run(tmp_path / "home").count("Compiling") == 1
    assert run(tmp_path / "home") == ""


def test_with_nowhere_to_write_it_still_runs(run, tmp_path):
    assert "NUMBA_CACHE_DIR" in run(tmp_path / "__pycache__" / "home")
