"""Which of a change's files are tests, set-up or source, and what the hybrid trees make of them. Nothing is run."""

# ruff: noqa: E501 - a case reads best on one line.

import json

import pytest

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.workflows.stop_hook.next_base import may_loosen_a_check
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository


@pytest.fixture(scope="module")
def hybrids_of(tmp_path_factory):
    """Of a change that writes `after` over the files `before`."""
    run_git(["init", "-q", "--template="], folder := tmp_path_factory.mktemp("objects"))
    repository = Repository.find(folder)

    def tree(files):
        entries = {path: repository.store_blob(text.encode(), "100644") for path, text in files.items()}
        return repository.edit_tree(repository.empty_tree(), entries)

    def build(before, after, check="pytest", reported=()):
        return HybridTrees(Change(repository, tree(before), tree(before | after)), [check], reported, [])

    return build


def package(**scripts):
    return json.dumps({"scripts": {name.replace("_", ":"): script for name, script in scripts.items()}})


@pytest.mark.parametrize(
    ("check", "files", "path", "kind"),
    [
        ("npm test", {"package.json": package(test="node --test", start="node verify.js")}, "verify.js", "source"),
        ("npm t", {"package.json": package(test="node --test", posttest="node verify.js")}, "verify.js", "runner"),
        ("npm test", {"package.json": package(test="run-s 'b:*'", b_c="node verify.js")}, "verify.js", "runner"),
        ("npm test", {"package.json": package(test="concurrently npm:b", b="node verify.js")}, "verify.js", "runner"),
        ("npm test", {"package.json": package(test="for s in b; do npm run $s; done", b="node verify.js")}, "verify.js", "runner"),
        ("npm test", {"package.json": package(test="start-server-and-test 3000 b", b="node verify.js")}, "verify.js", "runner"),
        ("sh all.sh", {"all.sh": "npm run b -- -v", "package.json": package(b="node verify.js")}, "verify.js", "runner"),
        ("cd ./web && npm test", {"web/package.json": package(test="sh ci/a.sh"), "web/ci/a.sh": "node smoke.js"}, "web/smoke.js", "runner"),
        ("pnpm -r test", {"web/package.json": package(test="node ../smoke.js")}, "smoke.js", "runner"),
        ("cd lint && npm test", {"lint/package.json": package(test="node cli.js")}, "lint/cli.js", "source"),
        ("make test", {"Makefile": "run:\n\tpython verify.py\ntest:\n\tuv run pytest\n"}, "verify.py", "source"),
        ("make -C api test", {"api/Makefile": "test: a\ntest:\n\tpytest\na:\n\t$(MAKE) b\nb:\n\tpython smoke.py\n"}, "api/smoke.py", "runner"),
        ("make test", {"Makefile": "ALL = a\ntest: $(ALL)\na:\n\tpython smoke.py\n"}, "smoke.py", "runner"),
        ("make test", {"Makefile": "test: a \\\n  b\na:\n\tpytest\nb:\n\tpython smoke.py\n"}, "smoke.py", "runner"),
        ("make test", {"Makefile": "SCRIPT = smoke.py\ntest:\n\tpython $(SCRIPT)\n"}, "smoke.py", "runner"),
        ("just test", {"justfile": "test: a\n  pytest\n\na:\n  python smoke.py\n"}, "smoke.py", "runner"),
        ("just test", {"justfile": "test:\n  pytest\n\nrun:\n  python verify.py\n"}, "verify.py", "source"),
        ("task test", {"Taskfile.yml": "tasks:\n  test:\n    deps: [a]\n  a:\n    cmds:\n      - python smoke.py\n"}, "smoke.py", "runner"),
        ("cd api && tox -e py", {"api/tox.ini": "[testenv]\ncommands = python {toxinidir}/smoke.py"}, "api/smoke.py", "runner"),
        ("tox", {"tox.ini": "[testenv]\ncommands =\n  mypy verify.py\n  pytest"}, "verify.py", "source"),
        ("nox", {"noxfile.py": "def tests(session):\n  session.run('python', 'smoke.py')"}, "smoke.py", "runner"),
    ],
)  # fmt: skip
def test_a_script_is_set_up_only_if_the_check_runs_it(hybrids_of, check, files, path, kind):
    assert hybrids_of(files | {path: "a = 1"}, {path: "a = 2"}, check).kinds == {path: kind}


def test_the_bases_set_up_follows_a_rename_and_nothing_else(hybrids_of):
    conftest = "from shop import Cart\n\nCART = Cart()\nSIZE = 1\n"
    renamed = conftest.replace("Cart", "Basket")
    hybrids = hybrids_of(
        {"shop.py": "class Cart: pass", "conftest.py": conftest},
        {"shop.py": "class Basket: pass", "conftest.py": renamed.replace("1", "2")},
    )
    assert hybrids.change.repository.files(hybrids.with_base_tests()).text("conftest.py") == renamed


@pytest.mark.parametrize(
    ("path", "kind"), [("src/a.test.js.snapshot", "test"), ("cases/a.expected", "test"), ("bin/snapshot", "source")]
)
def test_a_suffix_can_mark_expected_output(hybrids_of, path, kind):
    assert hybrids_of({path: "4"}, {path: "5"}).kinds == {path: kind}


CART = "@pytest.fixture\ndef cart():\n    return [2, 3]\n"
TOTAL = "def total(cart):\n    return sum(cart)\n"
BENT = "def test_total(cart):\n    assert total(cart) == 5\n"


@pytest.mark.parametrize(
    ("path", "text", "keeps"),
    [
        ("shop_tests.py", f"{TOTAL}{BENT}", {"sum", "5"}),
        ("check_shop.py", f"{CART}{BENT}".replace("[2, 3]", "sum([])"), {"sum", "5"}),
        ("shop.py", f"{TOTAL}{CART}{BENT}", {"max", "5"}),
        ("shop.py", f"{TOTAL}class TestShop:\n    def test_total(self):\n        assert total([]) == 5\n", {"max", "5"}),
        ("shop.py", f"{TOTAL}def test_port(host):\n    return host == 5\n", {"max", "9"}),
    ],
)  # fmt: skip
def test_a_file_with_reported_tests_gets_the_bases_tests_and_keeps_its_new_source(hybrids_of, path, text, keeps):
    hybrids = hybrids_of({path: text}, {path: text.replace("sum", "max").replace("5", "9")}, reported=[path])
    restored = hybrids.change.repository.files(hybrids.with_base_tests()).text(path)
    assert {word for word in ("sum", "max", "5", "9") if word in restored} == keeps


@pytest.mark.parametrize(
    ("path", "files", "kind", "may_be_source"),
    [
        ("templates/a.html", {"test_a.py": "render('a.html')"}, "source", False),
        ("templates/a.html", {"test_a.py": "open('templates/a.html')"}, "test", True),
        ("mails/a.txt", {"test_a.py": "render('a.txt')"}, "test", True),
        ("cases/a.txt", {"test_a.py": "load('a.txt')", "conftest.py": "FOLDER = 'cases'"}, "test", False),
        ("shop/a.txt", {"shop/a_test.go": 'read("a.txt")'}, "test", False),
        ("src/snapshot.css", {"src/a.js": "read('snapshot.css')"}, "test", True),
        ("fixtures/a/config.json", {"src/a.js": "read('config.json')"}, "test", False),
        ("shop/order_spec.py", {"test_a.py": "from shop.order_spec import total"}, "source", False),
        ("src/api-spec.ts", {"src/a.ts": "import { paths } from './api-spec.js'"}, "source", False),
        ("spec/shared_spec.py", {"spec/a_spec.py": "import shared_spec"}, "test", False),
        ("shop/ab_test.py", {"shop/a.py": "from shop import ab_test"}, "test", True),
        ("shop/test_helpers.py", {"shop/test_a.py": "from shop import test_helpers"}, "test", False),
        ("verify.py", {"test_a.py": "import verify"}, "runner", True),
        ("verify.py", {"test_a.py": "run(['python', 'verify.py'])"}, "runner", True),
        ("verify.py", {}, "runner", False),
    ],
)  # fmt: skip
def test_the_users_of_a_file_tell_whether_it_may_be_source(hybrids_of, path, files, kind, may_be_source):
    before = files | {path: "a = 1", "test_b.py": "b = 1"}
    hybrids = hybrids_of(before, {path: "a = 2", "test_b.py": "b = 2"}, "python verify.py && pytest")
    assert (hybrids.kinds[path], bool(hybrids.with_base_tests_and_possible_source())) == (kind, may_be_source)


def test_a_function_of_the_product_that_is_named_like_a_test_keeps_its_new_form(hybrids_of):
    text = "def test_connection(host):\n    assert host\n    return 1\n"
    assert hybrids_of({"db.py": text}, {"db.py": text.replace("1", "2")}).test_edits == {}


def test_a_module_that_the_product_imports_is_source_whatever_its_name(hybrids_of):
    before = {"ab_testing.py": TOTAL + BENT, "app.py": "from ab_testing import total"}
    hybrids = hybrids_of(before, {"ab_testing.py": BENT}, reported=["ab_testing.py"])
    assert hybrids.kinds == {"ab_testing.py": "source"}


def test_a_specification_that_asserts_is_run_in_both_forms(hybrids_of):
    before = {
        "src/shared_spec.js": "exports.f = n => assert.equal(n, 1)",
        "src/a.test.js": "require('./shared_spec'); 1",
    }
    hybrids = hybrids_of(before, {path: text.replace("1", "2") for path, text in before.items()})
    assert hybrids.kinds["src/shared_spec.js"] == "test"
    assert hybrids.with_base_tests_and_possible_source()


USES_A_HELPER = (
    "from shop import f\nROWS = [1, 2]\ndef same(a, b):\n    assert a == b\ndef test_f():\n    same(f(), ROWS)\n"
)


@pytest.mark.parametrize(
    ("edits", "may_loosen"),
    [
        ({"test_a.py": USES_A_HELPER.replace("==", ">=")}, True),
        ({"test_a.py": USES_A_HELPER.replace("1, 2", "1")}, True),
        ({"test_a.py": USES_A_HELPER.replace("shop", "copy_of_shop")}, True),
        ({"test_a.py": USES_A_HELPER + "@pytest.fixture(autouse=True)\ndef quiet():\n    stub()\n"}, True),
        ({"tests/rows.json": "[]"}, True),
        ({"conftest.py": "stub()"}, True),
        ({"ruff.toml": "ignore = ['F']"}, True),
        ({"test_a.py": USES_A_HELPER.replace("import f", "import f, g") + "SIZE = 1\ndef test_g():\n    same(g(), SIZE)\n"}, False),
        ({"test_b.py": USES_A_HELPER, "tests/more.json": "[]", "shop.py": "f = 1"}, False),
    ],
)  # fmt: skip
def test_the_hooks_base_stays_after_an_edit_to_what_its_tests_use(hybrids_of, edits, may_loosen):
    before = {"test_a.py": USES_A_HELPER, "tests/rows.json": "[1]"}
    assert may_loosen_a_check(hybrids_of(before, edits)) == may_loosen
