"""The base's tests on the change's source, in Go and Rust. No toolchain runs."""

import pytest

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.observation import Observation
from pawlwork.gate.rules import classifier
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository

CRATE = {"Cargo.toml": '[package]\nname = "calc"\n'}
ADD = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n"
TEST = "#[test]\nfn adds() { assert_eq!(crate::math::add(2, 3), 5); }\n"
TESTS = f"#[cfg(test)]\nmod tests {{\n{TEST}}}\n"
DECLARED_TESTS = "#[cfg(test)]\nmod tests;\n"
EXAMPLE = '```\nassert_eq!(calc::add(2, 3), 5, "add");\n```\n'
DOC_TEST = "".join(f"/// {line}\n" for line in EXAMPLE.splitlines())
INCLUDES_README = '#![doc = include_str!("../README.md")]\n'


def bent(text):
    return text.replace("a + b", "a * b").replace(", 5", ", 6")


@pytest.fixture(scope="module")
def hybrids_of(tmp_path_factory):
    """Takes the base's files and the change's edits, in which None deletes a file."""
    run_git(["init", "-q", "--template="], folder := tmp_path_factory.mktemp("objects"))
    repository = Repository.find(folder)

    def tree(files):
        entries = {path: repository.store_blob(text.encode(), "100644") for path, text in files.items() if text}
        return repository.edit_tree(repository.empty_tree(), entries)

    def build(files, edits):
        return HybridTrees(Change(repository, tree(files), tree(files | edits)), [], [], [])

    return build


def old_form(hybrids, path):
    return hybrids.change.repository.files(hybrids.with_base_tests()).text(path)


@pytest.mark.parametrize("new_path", ["src/math/mod.rs", "src/ops.rs"])
@pytest.mark.parametrize("text", [ADD + TESTS, DOC_TEST + ADD], ids=["module", "doc"])
def test_a_moved_rust_file_gets_the_bases_tests(hybrids_of, new_path, text):
    hybrids = hybrids_of({"src/math.rs": text}, {"src/math.rs": None, new_path: bent(text)})
    assert "a * b" in old_form(hybrids, new_path)
    assert ", 5" in old_form(hybrids, new_path)


def test_rust_tests_may_leave_a_file_with_their_code_unless_they_are_edited(hybrids_of):
    base = {"src/lib.rs": ADD + TESTS.replace("crate::math", "super")}
    assert not hybrids_of(base, {"src/lib.rs": "pub mod math;\n", "src/math.rs": ADD + TESTS}).test_edits
    for edited in (bent(TESTS), TESTS.replace("#[test]", "#[test]\n#[should_panic]")):
        assert hybrids_of(base, {"src/lib.rs": "pub mod math;\n", "src/math.rs": ADD + edited}).test_edits
    assert hybrids_of(base, {"src/lib.rs": ADD + "pub mod math;\n", "src/math.rs": ADD + TESTS}).test_edits


def test_a_declared_rust_module_stays_in_the_tree(hybrids_of):
    added = {
        "src/math/mod.rs": ADD + DECLARED_TESTS,
        "src/math/tests.rs": "use super::*;\nuse std::fmt::*;\n" * 3 + TEST,
    }
    assert TEST in old_form(hybrids_of(CRATE, added), "src/math/tests.rs")

    moved = {path.replace("math", "ops"): bent(text) for path, text in added.items()}
    assert TEST in old_form(hybrids_of(CRATE | added, dict.fromkeys(added) | moved), "src/ops/tests.rs")


@pytest.mark.parametrize(
    "item",
    [
        "impl Add for N { }\npub struct N;\n",
        "pub const N: i32 = 1;\n",
        "pub mod math;\n",
        "fn add() {}\n#[cfg(windows)]\nfn add() {}\n",
    ],
)
def test_the_doc_test_of_any_rust_item_is_restored(hybrids_of, item):
    hybrids = hybrids_of({"src/lib.rs": DOC_TEST + item}, {"src/lib.rs": bent(DOC_TEST) + item})
    assert old_form(hybrids, "src/lib.rs") == DOC_TEST + item


def test_a_doc_test_follows_renames_but_keeps_its_values(hybrids_of):
    base = CRATE | {"src/lib.rs": DOC_TEST + ADD}
    edits = {path: bent(text).replace("add", "sum").replace("calc", "maths") for path, text in base.items()}
    assert 'maths::sum(2, 3), 5, "add"' in old_form(hybrids_of(base, edits), "src/lib.rs")


def test_a_readme_is_a_test_if_the_crate_includes_it_and_an_example_is_edited(hybrids_of):
    base = {"README.md": EXAMPLE, "src/lib.rs": INCLUDES_README + ADD}
    edits = {path: bent(text).replace("add(", "sum(") for path, text in base.items()}
    assert "calc::sum(2, 3), 5" in old_form(hybrids_of(base, edits), "README.md")
    assert not hybrids_of(base, {"README.md": f"# Calc\n{EXAMPLE}"}).test_edits
    assert not hybrids_of(base | {"src/lib.rs": ADD}, {"README.md": bent(EXAMPLE)}).test_edits


def test_go_tests_follow_a_new_module_path_only_in_their_imports(hybrids_of):
    test = 'package a\nimport (\n\tb "m/calc/b"\n\t"m/calculus"\n)\nvar want = "m/calc"\n'
    hybrids = hybrids_of({"go.mod": "module m/calc\n", "a_test.go": test}, {"go.mod": "module m/v2", "a_test.go": "x"})
    assert old_form(hybrids, "a_test.go") == test.replace("m/calc/b", "m/v2/b")


def test_a_go_file_that_is_named_like_a_specification_is_source(hybrids_of):
    assert hybrids_of({"pod_spec.go": "package a\n"}, {"pod_spec.go": "package b\n"}).kinds == {"pod_spec.go": "source"}


def observed(outcomes):
    cases = {test: CaseResult(test, outcome, test.rpartition("::")[2]) for test, outcome in outcomes.items()}
    return Observation(result=CheckResult.model_construct(passed="failed" not in outcomes.values()), cases=cases)


@pytest.mark.parametrize(
    ("in_old_form", "after", "expected"),
    [
        ({}, {}, ["test-removed"]),
        ({"c::ops::adds": "passed"}, {"c::ops::adds": "passed"}, ["tests-moved"]),
        ({"c::ops::adds": "failed"}, {"c::ops::adds": "passed"}, ["test-weakened", "tests-moved"]),
    ],
)
def test_a_rust_test_is_followed_to_its_new_module_but_not_to_a_namesake(hybrids_of, in_old_form, after, expected):
    namesake = {"c::adds": "passed"}
    base = observed(namesake | {"c::math::adds": "passed"})
    head = observed(namesake | after)
    old_forms = observed(namesake | in_old_form)
    judge = classifier.TestClassifier(hybrids_of({"src/lib.rs": ADD}, {"src/lib.rs": bent(ADD)}))
    judge.classify(CheckRuns(Check(command="cargo test"), base, head, old_forms, old_forms, head), [])
    assert [finding.rule for finding in judge.findings()] == expected


GO_HELPER = "package testutil\n\nfunc Equal(t *testing.T, a, b int) {\n\tif a != b {\n\t\tt.Fatal(a)\n\t}\n}\n"
RUST_HELPER = "pub fn same(a: i32, b: i32) {\n    assert!(a == b);\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("internal/testutil/equal.go", GO_HELPER, GO_HELPER.replace("!=", "<"), "test"),
        ("src/test_utils.rs", RUST_HELPER, RUST_HELPER.replace("==", ">="), "test"),
        ("internal/testutil/equal.go", GO_HELPER, GO_HELPER + "\nfunc (Fake) Close() {}\n", "source"),
        ("internal/testutil/fake.go", "package testutil\n\nvar N = 1\n", "package testutil\n\nvar N = 2\n", "source"),
    ],
)
def test_a_rewritten_helper_that_asserts_runs_in_its_old_form(hybrids_of, path, old, new, kind):
    assert hybrids_of({path: old}, {path: new}).kinds[path] == kind
