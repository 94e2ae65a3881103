import ast
from pathlib import Path

import pytest

import sidlab


def find_lazy_names_in_kernels(source):
    """Return the lazily imported names that the `@kernel` and `@inline` functions in `source` use."""
    lazy_names, kernel_names = set(), set()
    for statement in ast.parse(source).body:
        if getattr(statement, "is_lazy", False):
            lazy_names |= {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        elif {"kernel", "inline"} & set(map(ast.unparse, getattr(statement, "decorator_list", []))):
            nodes = [*ast.walk(child) for child in statement.body]
            kernel_names |= {node.id for node in nodes if isinstance(node, ast.Name)}
    return lazy_names & kernel_names


@pytest.mark.parametrize(("keyword", "expected"), [("lazy from", {"GAIN"}), ("from", set())])
def test_scan_detects_only_lazy_imports(keyword, expected):
    source = f"{keyword} constants import GAIN\n@kernel\ndef apply_gain(x): return GAIN * x"
    assert find_lazy_names_in_kernels(source) == expected


def test_kernels_use_no_lazy_imports():
    # numba rejects an unresolved lazy import, but a warm kernel cache or an earlier use hides the error.
    for path in Path(sidlab.__file__).parent.rglob("*.py"):
        if "simd" in (source := path.read_text("utf-8")):
            assert not find_lazy_names_in_kernels(source), path
