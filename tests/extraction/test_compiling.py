"""The first run says that it compiles, and the result is kept wherever it can be."""

import os
import subprocess
import sys

import numba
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


def test_a_changed_helper_is_compiled_again(run, tmp_path):
    inner = "from oddlight.parallel import helper\n@helper()\ndef factor():\n    return {}\n"
    outer = "from oddlight.sample_helper import factor\n" + KERNEL.replace("2 * x", "factor() * x")
    (tmp_path / "sample_kernel.py").write_text(outer)
    for value in ("2", "1 + 1"):
        (tmp_path / "sample_helper.py").write_text(inner.format(value))
        assert "Compiling" in run(tmp_path / "home")


def test_other_code_compiles_undisturbed(caplog):
    made = {}
    exec("def triple(x):\n    return 3 * x", made)
    assert numba.njit(made["triple"])(2) == 6 and not caplog.text
