"""Rules of the source that no linter has."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import judgekit
from judgekit import simulation

PACKAGE = Path(judgekit.__file__).parent
CONDITIONS = (ast.Compare, ast.BoolOp)


def is_condition(node):
    source = ast.unparse(node)
    return isinstance(node, CONDITIONS) or re.match(
        r"not |(bool|any|all)\(|(\w+\.)?(is|has)_", source
    )


def is_trick(node):
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        repeated = isinstance(node.left, ast.JoinedStr | ast.List | ast.Tuple) or (
            isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)
        )
        return repeated and is_condition(node.right)
    if isinstance(node, ast.Starred):
        return isinstance(node.value, ast.Tuple | ast.List)
    if isinstance(node, ast.Dict):
        unpacked = [value for key, value in zip(node.keys, node.values, strict=True) if not key]
        return any(isinstance(value, ast.Dict | ast.DictComp | ast.IfExp) for value in unpacked)
    return False


def is_sql(node):
    if not isinstance(node, ast.Attribute) or ast.unparse(node) == "layout.execute":  # matplotlib's
        return False
    return node.attr in ("execute", "executemany", "read_sql")


def places(is_wanted):
    return [
        f"{path.relative_to(PACKAGE).as_posix()}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if is_wanted(node)
    ]


@pytest.mark.parametrize("source", ['"s" * (n > 1)', "[x] * bool(x)", "{**{1: 2}}", "(*(1, 2), 3)"])
def test_a_trick_is_recognised(source):
    assert any(map(is_trick, ast.walk(ast.parse(source))))


def test_the_source_has_no_tricks():
    assert places(is_trick) == []


def test_only_the_store_and_the_stages_storage_run_sql():
    assert [place for place in places(is_sql) if not re.search(r"(^|/)stor(e|age)", place)] == []


def public_functions():
    found = [judgekit.audit, judgekit.sample]
    found += [getattr(simulation, name) for name in simulation.__all__]
    for cls in (judgekit.Study, judgekit.AuditResult):
        found += [one for name, one in inspect.getmembers(cls) if not name.startswith("_")]
    return [one for one in found if inspect.isfunction(one) or inspect.ismethod(one)]


@pytest.mark.parametrize("function", public_functions(), ids=lambda one: one.__qualname__)
def test_a_public_function_documents_its_arguments_and_result(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    documented = re.findall(r"\w+", " ".join(re.findall(r"(?m)^    ([\w, ]+):", text)))
    assert set(signature.parameters) - {"self"} <= set(documented)
    assert "Returns:" in text or signature.return_annotation is None
