"""Which lines of a change count as code, and that probes and mutants leave valid code."""

import ast
import random
from pathlib import Path

import pytest

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.changes import statements
from pawlwork.gate.changes.change import Change
from pawlwork.gate.proof.mutants import mutants_by_line, texts_with
from pawlwork.workspace.git.repository import Repository


@pytest.fixture
def changed_code(new_project):
    project = new_project().commit({"README.md": ""})
    repository = Repository.find(project.root)

    def tree_with(path, text):
        return repository.edit_tree(repository.empty_tree(), {path: repository.store_blob(text.encode(), "100644")})

    def read(path, old, new):
        return ChangedCode(Change(repository, tree_with(path, old), tree_with(path, new)), [path])

    return read


def function(body):
    return f"def f(a, b):\n    {body}\n"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("return a + b * 2", "return (a + b) * 2", True),
        ("return a.ok", "return a.ok()", True),
        ("return ','.join(a)", "return ';'.join(a)", True),
        ("return 1", "return '1'", True),
        ("return 0x10", "return 0x20", True),
        ('return "\'"', "return '\"'", True),
        ("pass", "catalog.add(a)", True),
        ("if a:\n        a()\n    b()", "if a:\n        a()\n        b()", True),
        ("return g(a, 'x')", 'return g(\n        a,\n        "x",\n    )  # Why.', False),
        ("return a", '"""What."""\n    return a', False),
        ("return a", "logger.debug('got %s', a)\n    return a", False),
    ],
)
def test_an_edit_counts_unless_it_is_formatting_prose_or_logging(changed_code, old, new, counts):
    assert bool(changed_code("a.py", function(old), function(new)).statements) == counts


def test_an_edit_is_no_move_although_another_class_has_the_same_method(changed_code):
    role = "class {}:\n    def may_delete(self):\n        return {}\n".format
    old = role("Admin", True) + role("Guest", False)
    edited = changed_code("a.py", old, role("Admin", True) + role("Guest", True))
    assert [found.lines for found in edited.statements] == [{6}]
    assert not changed_code("a.py", old, role("Guest", False) + role("Owner", True)).statements


def test_lines_that_end_with_a_carriage_return_count_like_any_others(changed_code):
    code = changed_code("a.py", function("return a"), function("return b").replace("\n", "\r"))
    assert [found.lines for found in code.statements] == [{2}]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.c", "int a;\n"),
        ("a.js", "f(1);" * 500),
        ("a.rs", "fn f() { g(1 2 }\n"),
        ("a.go", "package a\n// x\rvar b\n"),
    ],
)
def test_a_file_that_cannot_be_copied_faithfully_is_left_unread(changed_code, path, text):
    assert changed_code(path, "", text).unread_paths == [path]


@pytest.mark.parametrize("seed", range(3))
def test_probes_and_mutants_keep_real_python_valid_and_move_no_line(changed_code, seed):
    chance = random.Random(seed)
    library = Path(ast.__file__).parent
    text = (library / ["shlex.py", "fnmatch.py", "netrc.py"][seed]).read_text(encoding="utf-8")
    code = changed_code("a.py", "", text)
    probed = statements.with_insertions(
        code.statements[0].source, [(found.insertion, "hit[1]") for found in code.statements]
    )
    compile(probed, "a.py", "exec")
    assert probed.count("\n") == text.count("\n")

    mutants = [mutant for found in code.statements for line in mutants_by_line(found) for mutant in line]
    for mutant in chance.sample(mutants, 40):
        assert ast.dump(ast.parse(texts_with([mutant])["a.py"])) != ast.dump(ast.parse(text))


@pytest.mark.parametrize(
    "body", ["if a > b:\n        a = b\n    return a", "return b if a < b else a", "if a > 40:\n        b += a - 40"]
)
def test_no_boundary_mutant_is_made_where_both_sides_agree_at_the_boundary(changed_code, body):
    first = mutants_by_line(changed_code("a.py", "", function(body)).statements[0])[0][0]
    assert first.edit.replacement == ("<=" if ">" in body else ">=")
