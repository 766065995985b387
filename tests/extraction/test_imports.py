"""The modules of `extraction` import each other in no circle, not even for type checking."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import oddlight.extraction

FOLDER = Path(oddlight.extraction.__file__).parent
MODULES = {
    ".".join(path.relative_to(FOLDER.parents[1]).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in FOLDER.rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            inner = f"{node.module}.{alias.name}"
            yield inner if inner in MODULES else node.module


def test_there_is_no_circle():
    graph = {name: set(imported(path)) & set(MODULES) for name, path in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())  # raises on a circle
    assert order.index("oddlight.extraction.family") < order.index("oddlight.extraction.recipe")
