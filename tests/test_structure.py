"""The source has no import cycle, even through functions or type annotations, and no type name twice."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): ast.parse(file.read_text())
    for base, package in ((ROOT, "monitor_core"), (ROOT / "plugins", "driftline_airflow"))
    for file in (base / package).rglob("*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.ImportFrom) and node.module in MODULES else ():
            yield inner if (inner := f"{node.module}.{alias.name}") in MODULES else node.module


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imported(tree)) - {name} for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_class_name_is_defined_twice():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []
