"""Removals, deprecations, the tests that they open, and the release that they call for."""

from datetime import date
from types import SimpleNamespace

import pytest

from pawlwork.config.loader import load_settings
from pawlwork.workflows.sdk.gaps import gaps_as_problems, without_baseline
from pawlwork.workflows.sdk.methods import find_method, methods_named
from pawlwork.workflows.sdk.openapi.description import load_description
from pawlwork.workflows.sdk.problems.baseline import Baseline
from pawlwork.workflows.sdk.problems.report import SdkReport
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.update import changelog, versions
from pawlwork.workflows.sdk.update.lifecycle import Lifecycle, is_marked_deprecated
from pawlwork.workspace.git.repository import Repository

from helpers.scripted import Say, call, steps, together, write
from helpers.vectors import files_of

DESCRIPTION = files_of("api")["openapi.yaml"]
PYTHON = files_of("python")
CLIENT, DRIVER = PYTHON["vectors/client.py"], PYTHON["conformance/driver.py"]
TESTS = """from vectors import Client

CLIENT = Client("", "", "", "")


def test_creating(monkeypatch):
    monkeypatch.setattr(Client, "_send", lambda *_: {"name": "a", "dimension": 2})
    assert CLIENT.create_bucket("a", 2).dimension == 2


def test_listing(monkeypatch):
    monkeypatch.setattr(Client, "_send", lambda *_: {"keys": ["k"], "truncated": False})
    assert CLIENT.list_vectors("a").keys == ["k"]
"""


def without(text, start, end=None):
    return text[: text.index(start)] + (text[text.index(end) :] if end else "")


WITHOUT_CREATING = without(DESCRIPTION, "  /buckets:", "  /buckets/{bucket}")
WITH_OLD_LISTING = WITHOUT_CREATING.replace(
    "operationId: listVectors", "operationId: listVectors\n      deprecated: true"
)
MARK = '        warnings.warn("Going.", DeprecationWarning, stacklevel=2)\n'


def drop_page(folder):
    return call("shell", command=f"rm {folder}docs/create-bucket.md")


@pytest.mark.slow
def test_a_removal_and_a_deprecation_reach_another_repository_with_a_release(vectors, new_project, model):
    other = new_project("other").commit(PYTHON | {"tests/test_client.py": TESTS})
    vectors.use(python="../other").commit({"api/openapi.yaml": WITH_OLD_LISTING})
    model.rule_reader = call("submit_rules")
    marked = "import warnings\n" + CLIENT.replace("        target = f", MARK + "        target = f")
    hiding = [write("conformance/driver.py", without(DRIVER, '        case "createB', '        case "listV'))]
    removing = [
        write("vectors/client.py", without(marked, "    def create_bucket", "    def list_vectors")),
        write("tests/test_client.py", without(TESTS, "def test_creating", "def test_listing")),
    ]

    def editor(seen):
        is_retry = "# Evidence from round" in seen.prompt
        if seen.system.startswith("You document"):
            return Say("It is there.")
        if "Deprecate the operation" in seen.prompt:
            edits = [write("vectors/client.py", marked if is_retry else f"# deprecated\n{CLIENT}")]
        else:
            edits = removing if is_retry else [*hiding, drop_page("")]
        return steps(together(*edits), Say("Done."))(seen)

    model.editor = editor
    (plan,) = vectors.sdk("update").json["plans"]
    assert plan["steps"] == ["Deprecate listVectors: python", "Remove createBucket: python"]
    assert "from 1.0.0 to 2.0.0, a major step" in plan["summary"]
    done = vectors.pawl("approve", "last")
    assert done.code == 0 and [result["rounds"] for result in done.json["results"]] == [2, 2]
    assert "the SDK still has its method" in model.openings("editor")[-1]

    patch = vectors.pawl("diff", "last").json["diff"]
    assert '+version = "2.0.0"' in patch and other.pawl("diff", "last").json["diff"] == patch
    applied = vectors.pawl("apply", "last").json
    assert [entry["repository"] for entry in applied["repositories"]] == [str(other.root)]
    assert "create_bucket" not in (other.root / "vectors/client.py").read_text()
    assert (other.root / "CHANGELOG.md").read_text() == (
        "# Changelog\n\n## 2.0.0\n\n### Deprecated\n\n- `GET /buckets/{bucket}/vectors`.\n\n"
        "### Removed\n\n- **Breaking:** `POST /buckets`, which the API no longer has.\n"
    )
    other.commit({})
    assert vectors.sdk("update").outcome == (1, "failed", "no_change")


@pytest.mark.slow
def test_a_wrong_operation_opens_only_its_own_tests(vectors, model):
    wrong = CLIENT.replace('"POST", "/buckets"', '"PUT", "/buckets"')
    vectors.commit({"python/vectors/client.py": wrong, "python/tests/test_client.py": TESTS})
    model.rule_reader = call("submit_rules")
    weakened = TESTS.replace('.keys == ["k"]', ".keys").replace("dimension == 2", 'name == "a"')
    edits = together(write("python/vectors/client.py", CLIENT), write("python/tests/test_client.py", weakened))
    model.editor = lambda seen: steps(edits, Say("Done."))(seen)
    waiting = vectors.sdk("update", "createBucket", "--yes", "--no-release", "--max-rounds=1")
    assert waiting.json["plans"][0]["test_changes"] == ["python/tests/test_client.py"]
    assert (waiting.code, waiting.json["verdict"]["verdict"], waiting.json["releases"]) == (3, "suspect", [])
    objections = [finding for finding in waiting.json["verdict"]["findings"] if finding["severity"] != "note"]
    assert [finding["subject"] for finding in objections] == ["test_listing"]


@pytest.mark.parametrize(
    ("known", "now", "is_excused"),
    [("body.metric", "body.metric", True), ("body.name", "body.name", False), ("body.name", "body.metric", False)],
)
def test_a_baseline_excuses_only_an_optional_input_that_was_lacking(known, now, is_excused):
    operations = load_description("api.yaml", lambda _: DESCRIPTION).operations
    before, after = (
        SdkReport(language="go", gaps={"createBucket": [f"no argument was found for {subject}"]})
        for subject in (known, now)
    )
    report = without_baseline(after, Baseline.of([before]), operations)
    assert (report.standing("createBucket") == "consistent", not gaps_as_problems(report)) == (is_excused, is_excused)


@pytest.mark.slow
def test_a_prompt_that_is_routed_to_an_update_accepts_the_baseline(vectors, model):
    vectors.commit({"python/vectors/client.py": CLIENT.replace('"POST", "/buckets"', '"PUT", "/buckets"')})
    vectors.pawl("sdk", "check", "--update-baseline")
    assert "sdk-baseline.json has changes that are not committed" in vectors.sdk("Bring it up to date").err
    vectors.commit({})
    model.router = call("submit_route", workflow="update", operations=["createBucket", "putBucketTags"])
    model.rule_reader = call("submit_rules")
    assert vectors.sdk("Bring it up to date").outcome == (1, "failed", "no_change")


@pytest.mark.parametrize("name", ["create_bucket.md", "CreateBucket.md"])
def test_a_removed_operations_page_is_found_under_any_spelling(vectors, name):
    vectors.git("mv", "python/docs/create-bucket.md", f"python/docs/{name}")
    files = Repository.find(vectors.commit({}).root).head_files()
    project = SdkProject.load(vectors.root, files, load_settings(vectors.root, {}))
    [operation] = project.description.select_operations(["createBucket"])
    remains = Lifecycle(project, project.sdks["python"], files).remains_of(operation, SdkReport(language="python"), [])
    assert [problem.path for problem in remains if problem.path.endswith(".md")] == [f"python/docs/{name}"]


def test_a_revision_that_is_none_gets_one_line(vectors):
    assert "--since 'soon' is no commit" in vectors.sdk("update", "--since=soon").err


@pytest.mark.parametrize(
    ("source", "mark"),
    [
        (
            "class A:\n    MARK\n    @classmethod\n    def get(\n        cls,\n    ):\n        HERE\n",
            "@deprecated('x')",
        ),
        ("def get():\n    MARK\n    send(\n        HERE,\n    )\n", "warnings.warn(\n        'x', DeprecationWarning)"),
        ("// Get gets.\nMARK\nfunc (s *Svc) get(id string) (*A, error) {\n\tHERE\n}\n", "// Deprecated: use B."),
        ("class A {\n  MARK\n  async get<T>(id: string) {\n    if (id) {\n      HERE\n", "/** @deprecated */"),
        ("class A {\n    MARK\n    public List<B> get(String id) {\n        return HERE;\n", "@Deprecated"),
        ("impl A {\n    MARK\n    pub async fn get(&self) -> B {\n        HERE\n", '#[deprecated(note = "x")]'),
        ("MARK\nstd::string Client::get(int id) const {\n  HERE\n}\n", '[[deprecated("x")]]'),
    ],
)
def test_only_a_mark_that_tools_understand_counts(source, mark):
    def method(text):
        (found,) = methods_named("get", {"a": text})
        return found

    assert is_marked_deprecated(method(source.replace("MARK", mark)))
    assert not is_marked_deprecated(method(source.replace("MARK", "// this is deprecated")))
    assert not is_marked_deprecated(method(f"{mark}\ndef other(): ...\n\n" + source.replace("MARK", "")))


@pytest.mark.parametrize(
    ("called_as", "path"),
    [
        ("Emails.get", "emails.py"),
        ("emails.receiving.get", "receiving.py"),
        ("ContactsTopics.get", "contacts/topics.py"),
    ],
)
def test_a_method_is_found_in_its_own_resource(called_as, path):
    paths = ["emails.py", "receiving.py", "topics.py", "contacts/topics.py"]
    sources = SimpleNamespace(texts=dict.fromkeys(paths, "def get(id):\n    return id\n"))
    assert find_method(None, called_as, sources).location == (path, 1)
    assert find_method(None, "Domains.get", sources) is None


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[tool.x]\nversion = "1.2.3"\n[project]\nname = "a"\nversion = "NOW"\n'},
        {"setup.py": "setup(version=read())", "a/version.py": '__version__ = "NOW"\n'},
        {
            "package.json": '{\n  "name": "a",\n  "version": "NOW"\n}',
            "package-lock.json": '{"name": "a", "version": "NOW", "x": {"name": "b", "version": "1.2.3"}}',
        },
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "NOW"\n',
            "Cargo.lock": 'name = "b"\nversion = "1.2.3"\n\nname = "a"\nversion = "NOW"\n',
        },
        {"pom.xml": "<parent><version>1.2.3</version></parent><version>NOW</version><build><version>1.2.3</version>"},
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 1.2.3)\nproject(a VERSION NOW LANGUAGES CXX)"},
        {"a.go": 'const (\n\tversion   = "NOW"\n)'},
    ],
)
def test_only_the_sdks_own_version_is_stepped(files):
    before, after = ({path: text.replace("NOW", now) for path, text in files.items()} for now in ("1.2.3", "2.0.0"))
    assert versions.current_version(before) == "1.2.3"
    assert before | versions.with_version(before, "1.2.3", "2.0.0") == after


def test_the_steps_follow_semantic_versioning():
    assert [versions.next_version("1.2.3", step) for step in ("major", "minor", "patch")] == ["2.0.0", "1.3.0", "1.2.4"]
    assert versions.next_version("0.2.3", "major") == "0.3.0"
    assert not versions.current_version({"pyproject.toml": '[project]\nversion = "1.2.3rc1"\n'})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "# Log\n\n## [1.0.0] - 2020-01-02\n- a\n",
            "# Log\n\n## [2.0.0] - 2031-04-05\n\n### Removed\n\n- b\n\n## [1.0.0] - 2020-01-02\n- a\n",
        ),
        (
            "## Unreleased\n\n### Removed\n\n- a\n\n## v1.0.0\n\n### Removed\n\n- c\n",
            "## Unreleased\n\n### Removed\n\n- b\n- a\n\n## v1.0.0\n\n### Removed\n\n- c\n",
        ),
    ],
)
def test_an_entry_takes_the_form_of_the_changelog(before, after):
    assert changelog.with_entries(before, "2.0.0", {"Removed": ["b"]}, date(2031, 4, 5)) == after
