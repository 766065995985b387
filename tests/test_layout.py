import ast
import inspect
import subprocess
import sys
from collections import Counter
from pathlib import Path

import oddlight
from oddlight.execution.options import OptionKeywords

PACKAGE = Path(oddlight.__file__).parent
LAYERS = """errors files outputs parallel progress bands fields curves simulate io context
extraction detectors model vetting explain runs report execution papers reviewing streaming api
cli __main__""".split()  # noqa: SIM905


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for package, *inner in (name.split(".") for name in names):
            if package == "oddlight" and inner != ["__version__"]:
                yield inner[0] if inner else "the whole package"


def test_a_package_imports_only_from_those_before_it():
    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = Path(path.relative_to(PACKAGE).parts[0]).stem
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        upward += [(path, name) for name in imported_layers(path) if name not in allowed]
    assert not upward


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_name_resolves():
    assert all(callable(getattr(oddlight, name)) for name in oddlight.__all__)


def test_type_checkers_see_every_public_name():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    seen = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert seen == {name: f"oddlight.{home}" for name, home in oddlight._HOMES.items()}


def test_the_shared_options_are_the_same_everywhere():
    names = set(oddlight.Options.__dataclass_fields__)
    assert names == set(OptionKeywords.__annotations__)
    for verb in (
        oddlight.find,
        oddlight.train,
        oddlight.features,
        oddlight.evaluate,
        oddlight.study,
    ):
        assert names <= set(inspect.signature(verb).parameters)
        assert all(f"\n{name} :" in verb.__doc__ for name in names)


def test_the_command_line_starts_without_numerical_libraries():
    program = "import sys, oddlight.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "polars", "numba"} & set(loaded)
