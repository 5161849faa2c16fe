"""A reader who has met a constant's name once need not look it up again."""

import ast
from collections import defaultdict

from support import CHECKOUT

QUALIFIED = {"SETTINGS", "CENTRE", "POWER", "START"}
"""A network's settings, which are named with their module; and the columns of arrays."""


def constants(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.Assign):
            names = getattr(node.targets[0], "elts", node.targets)
            values = (
                node.value.elts if len(names) > 1 and isinstance(node.value, ast.Tuple) else [node.value] * len(names)
            )
            yield from ((ast.unparse(name), ast.unparse(value)) for name, value in zip(names, values, strict=True))


def test_a_public_constant_has_one_value():
    values = defaultdict(set)
    for path in (path for package in ("stream", "engines", "tools") for path in (CHECKOUT / package).rglob("*.py")):
        for name, value in constants(path):
            if name.isupper() and not name.startswith("_") and name not in QUALIFIED:
                values[name].add(value)
    assert len(values) > 500
    assert {name: each for name, each in values.items() if len(each) > 1} == {}
