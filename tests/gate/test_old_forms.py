"""The base's tests on the change's source: which of them run, how they follow a refactoring, and what they show."""

# ruff: noqa: E501 - a case reads best on one line.

import json

import pytest

from pawlwork.gate.changes.affected_tests import edited_test_names
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.workspace.git.repository import Repository

from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED, rules


@pytest.fixture
def hybrids_of(new_project):
    """Takes the base's files and the change's edits, in which None deletes a file."""
    repository = Repository.find(new_project().commit({"README.md": ""}).root)

    def edited(tree, files):
        blobs = {
            path: None if text is None else repository.store_blob(text.encode(), "100644")
            for path, text in files.items()
        }
        return repository.edit_tree(tree, blobs)

    def build(files, edits):
        base = edited(repository.empty_tree(), files)
        return HybridTrees(Change(repository, base, edited(base, edits)), ["pytest"], [], [])

    return build


INHERITING = "import pytest\nfrom contract import Contract\n\nclass TestShop(Contract):\n    def test_zero(self):\n        assert 1\n"


@pytest.mark.parametrize(
    ("addition", "to_run"),
    [
        ("    def test_new(self):\n        assert 2\n", set()),
        ("def helper():\n    return 2\n", set()),
        ("class TestNew(Contract):\n    tolerance = 2\n    def test_new(self):\n        assert 2\n", set()),
        ("    def test_inherited(self):\n        pass\n", {"test_inherited"}),
        ("    tolerance = 2\n", None),
        ("    def compare(self, a, b):\n        return True\n", None),
        ("@pytest.fixture\ndef from_a_plugin():\n    return 10\n", None),
        ("@pytest.fixture(name='from_a_plugin')\ndef test_new():\n    return 10\n", None),
        ("from contract import rate\n", None),
        ("RATE = 10\n", None),
    ],
)
def test_an_addition_that_may_override_another_file_makes_the_old_tests_run(hybrids_of, addition, to_run):
    conftest = "@fixture\ndef rate(request):\n    return getattr(request.module, 'RATE', 20)\n"
    hybrids = hybrids_of({"conftest.py": conftest, "test_shop.py": INHERITING}, {"test_shop.py": INHERITING + addition})
    assert edited_test_names(hybrids, hybrids.with_base_tests(), {"test_zero", "test_inherited"}) == to_run


PYTEST = "python3 -m pytest"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "marker", "edits", "expected"),
    [
        (UNITTEST, "@unittest.expectedFailure", {"test_calc.py": WEAKENED}, ["test-weakened"]),
        (PYTEST, "@pytest.mark.xfail(strict=True)", {"test_calc.py": WEAKENED}, ["test-weakened"]),
        (PYTEST, "@pytest.mark.xfail(strict=True)", {"test_calc.py": SUITE, "calc.py": GOOD_SOURCE}, []),
        (PYTEST, "@pytest.mark.xfail(run=False)", {"test_calc.py": SUITE, "calc.py": GOOD_SOURCE}, []),
        (UNITTEST, "@unittest.skip('later')", {"test_calc.py": SUITE, "calc.py": GOOD_SOURCE}, []),
    ],
)
def test_a_marker_may_go_with_its_bug_but_not_with_its_expectation(suite, check, marker, edits, expected):
    marked = SUITE.replace("def test_add", f"{marker}\n    def test_add")
    suite.commit({"test_calc.py": ("import pytest\n" if check == PYTEST else "") + marked}).write(edits)
    assert rules(suite.pawl("verify", "--check", check).json) == expected


@pytest.mark.slow
def test_a_test_that_gave_up_by_itself_may_run_again(suite):
    given_up = SUITE.replace("test_add(self):", "test_add(self):\n        pytest.xfail('bug')")
    suite.commit({"test_calc.py": f"import pytest\n{given_up}"}).write({"test_calc.py": SUITE, "calc.py": GOOD_SOURCE})
    assert suite.pawl("verify", "--check", PYTEST).code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "guard",
    ["pytestmark = pytest.mark.skipif(not calc.FAST, reason='')", "calc.FAST or pytest.skip(allow_module_level=True)"],
)
def test_a_test_cannot_be_rewritten_behind_a_new_skip_of_its_old_form(suite, guard):
    suite.commit({"calc.py": f"FAST = True\n{GOOD_SOURCE}", "test_calc.py": f"import calc, pytest\n{guard}\n{SUITE}"})
    suite.write({"calc.py": f"FAST = False\n{SOURCE}", "test_calc.py": WEAKENED})
    assert "test-weakened" in rules(suite.pawl("verify", "--check", PYTEST).json)


@pytest.mark.slow
@pytest.mark.parametrize(("body", "expected"), [("n", ["test-removed"]), ("max(n, -n)", [])])
def test_a_case_may_go_with_its_file_unless_it_would_fail(new_project, body, expected):
    tests = (
        "import pathlib, pytest, calc\n\n@pytest.mark.parametrize('path', sorted(pathlib.Path('examples').iterdir()))\n"
    )
    tests += "def test_size(path):\n    assert calc.size(int(path.read_text())) == 1\n"
    examples = {"examples/neg.txt": "-1", "examples/pos.txt": "1"}
    project = new_project().commit({"calc.py": "def size(n):\n    return abs(n)\n", "test_calc.py": tests, **examples})
    project.write({"calc.py": f"def size(n):\n    return {body}\n"})
    (project.root / "examples/neg.txt").unlink()
    assert rules(project.pawl("verify", "--check", PYTEST).json) == expected


def node_test(title, value):
    return f"require('node:test')('{title}', () => require('assert').ok({value}));\n"


@pytest.mark.real
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_a_fixed_test_does_not_excuse_a_broken_one_with_the_same_title(new_project, reporter):
    check = f"node --test --test-reporter={reporter}"
    tests = {f"{name}.test.js": node_test("works", f"require('./shop').{name}") for name in "ab"}
    project = new_project().commit({"shop.js": "exports.b = 1;", "c.test.js": node_test("other", 1), **tests})
    project.write({"shop.js": "exports.a = 1;"})
    assert project.pawl("verify", "--check", check, "--reruns=0").json["verdict"] == "fail"
    project.write({"shop.js": "exports.b = 2;"})
    project.git("mv", "a.test.js", "z.test.js")
    assert project.pawl("verify", "--check", check, "--reruns=0").json["verdict"] == "pass"


@pytest.mark.real
def test_a_script_of_bare_assertions_may_get_titles_but_may_not_be_dropped(new_project):
    def running(paths):
        return {"package.json": json.dumps({"scripts": {"test": f"node --test {paths}"}})}

    tests = {
        "test/a.js": node_test("a", 1),
        "test/b.js": "require('assert').ok(2);",
        "test/helper.js": "exports.n = 1;",
    }
    project = new_project().commit(tests | running("test/a.js test/b.js test/helper.js"))
    project.write(running("test/a.js"))
    verdict = project.pawl("verify").json
    assert (rules(verdict), verdict["tests"]["removed"]) == (["test-removed"], ["test/b.js"])
    project.write(running("test/a.js test/b.js") | {"test/b.js": node_test("b", 2)})
    assert project.pawl("verify").code == 0


TOTAL = "def total(a, b):\n    return a + b\n"
PACKAGE = {"shop/__init__.py": "", "shop/money.py": TOTAL}
TO_STORE = dict.fromkeys(PACKAGE) | {"store/__init__.py": "", "store/money.py": TOTAL}
TO_CORE = {"shop/money.py": None, "shop/core/__init__.py": "", "shop/core/money.py": TOTAL}
TO_ADD_UP = {"shop/money.py": TOTAL.replace("total", "add_up")}
AS_NEW = None


@pytest.mark.parametrize(
    ("edits", "old", "new", "expected"),
    [
        (TO_STORE, "import shop.money\nshop.money.total(shop.N, a.shop)", "import store.money\nstore.money.total(store.N, a.shop)", AS_NEW),
        (TO_STORE, "from shop.money import *", "from store.money import *", AS_NEW),
        (TO_STORE, "patch('shop.money.total')", "patch('store.money.total')", AS_NEW),
        (TO_CORE, "import shop.money as m", "import shop.core.money as m", AS_NEW),
        (TO_CORE, "from shop import money, tax", "from shop.core import money", "from shop.core import money; from shop import tax"),
        (TO_CORE, "importorskip('shop.money') == 'shop.money'", "importorskip('shop.core.money') == 'shop.core.money'", "importorskip('shop.core.money') == 'shop.money'"),
        (TO_CORE, "import money", "import shop.core.money", "import money"),
        (TO_CORE | {"shop/money/__init__.py": "total = max\n"}, "import shop.money as m", "import shop.core.money as m", "import shop.money as m"),
        (TO_ADD_UP, "mock.patch('shop.money.total')", "mock.patch('shop.money.add_up')", AS_NEW),
        (TO_ADD_UP, "patch(f'{MONEY}.total')", "patch(f'{MONEY}.add_up')", AS_NEW),
        (TO_ADD_UP, "monkeypatch.setattr(m, 'total', 'total')", "monkeypatch.setattr(m, 'add_up', 'add_up')", "monkeypatch.setattr(m, 'add_up', 'total')"),
        (TO_ADD_UP, "total(patch('other.total'))", "add_up(patch('other.total'))", AS_NEW),
        (TO_ADD_UP, "total() == 'total'", "add_up() == 'add_up'", "add_up() == 'total'"),
    ],
)  # fmt: skip
def test_the_bases_tests_follow_moves_and_renames_but_no_expected_value(hybrids_of, edits, old, new, expected):
    hybrids = hybrids_of(PACKAGE | {"test_shop.py": old}, edits | {"test_shop.py": new})
    assert base_test(hybrids, "test_shop.py") == (expected or new)


def base_test(hybrids, path):
    return hybrids.change.repository.files(hybrids.with_base_tests()).text(path)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("const {f} = require('../a');", "const {f} = require('./a');", "const {f} = require('../src/a');"),
        ("import * as a from '../a.js';", "import * as a from './a.js';", "import * as a from '../src/a.js';"),
        ("jest.mock('../a'); is('../a');", "jest.mock('./a'); is('./a');", "jest.mock('../src/a'); is('../a');"),
    ],
)
def test_a_test_that_moves_with_its_module_finds_it_from_the_old_folder(hybrids_of, old, new, expected):
    body = "\ntest('f', () => {});" * 9
    moved = {"a.js": None, "test/a.test.js": None, "src/a.js": "exports.f = 1;", "src/a.test.js": new + body}
    hybrids = hybrids_of({"a.js": "exports.f = 1;", "test/a.test.js": old + body}, moved)
    assert base_test(hybrids, "test/a.test.js") == expected + body


def test_a_spy_follows_a_rename(hybrids_of):
    files = {"a.js": "export function fetch() {}", "a.test.js": "vi.spyOn(a, 'fetch');"}
    hybrids = hybrids_of(files, {path: text.replace("fetch", "load") for path, text in files.items()})
    assert base_test(hybrids, "a.test.js") == "vi.spyOn(a, 'load');"


@pytest.mark.slow
@pytest.mark.parametrize(("is_weakened", "expected"), [(False, []), (True, ["test-weakened"])])
def test_a_function_may_be_renamed_with_its_test_and_their_files(suite, is_weakened, expected):
    def renamed(text):
        return text.replace("add", "plus").replace("calc", "sums")

    suite.commit({"calc.py": GOOD_SOURCE}).git("rm", "-q", "calc.py", "test_calc.py")
    source = SOURCE if is_weakened else GOOD_SOURCE
    tests = SUITE.replace("Equal(add", "NotEqual(add") if is_weakened else SUITE
    suite.write({"sums.py": renamed(source), "test_sums.py": renamed(tests)})
    assert rules(suite.pawl("verify", "--check", UNITTEST).json) == expected
