"""The SDK workflow, on copies of the example's Python SDK and a scripted model."""

import json
import signal

import pytest

from pawlwork.home import state_folder

from helpers import vectors as script
from helpers.project import eventually
from helpers.scripted import Say, call, in_turn, steps, together, write
from helpers.vectors import RESOURCE, RULE, SCORES, TAGGING, edited, files_of

LOOK_ALIKE = "---\nproduct: objects\n---\n# Resource names\n\nTags on a bucket need trn:tos:::{bucket}."


@pytest.mark.slow
def test_the_bare_name_fails_on_the_wire_and_the_repair_is_delivered(vectors, model):
    vectors.commit({"api/rules/objects.md": LOOK_ALIKE})
    waiting = vectors.sdk("new")
    assert waiting.outcome == (3, "waiting", "approval") and not model.seen_by("editor")
    assert RESOURCE in waiting.json["plans"][0]["cases"][0]

    done = vectors.pawl("approve", "last")
    assert RULE in json.loads(vectors.delivered(done, "api/conformance.json"))["rules"]
    assert "trn:tosvectors" in vectors.delivered(done, "python/vectors/client.py")
    assert "`tags`" in vectors.delivered(done, "python/docs/put-bucket-tags.md")
    first, _, repair = model.openings("editor")
    assert f"expected PUT {RESOURCE}bucket-" in repair and "sent     PUT /v1/tags/bucket-" in repair
    assert "knows a bucket only by its resource name" in first and "def list_vectors" in first
    assert not [seen for seen in model.requests if "trn:tos:::" in str(seen.body)]
    assert len(model.seen_by("evaluator")) == 1 and all(criterion["proven"] for criterion in done.json["criteria"])
    assert vectors.git("branch", "--format=%(refname:short)").split() == ["main", done.json["branch"]]
    (correction,) = vectors.pawl("kb", "corrections").json
    assert correction["scope"] == "vectors python" and "trn:tosvectors" in correction["fix"]


@pytest.mark.slow
def test_a_changed_description_is_routed_to_an_update_after_a_question(vectors, model):
    vectors.git("merge", vectors.sdk("new", "--yes").json["branch"])
    description = files_of("api")["openapi.yaml"].replace(*script.NEW_PARAMETER)
    vectors.write({"api/openapi.yaml": description})
    assert "not committed" in vectors.sdk("update").err
    vectors.commit({})
    routes = [
        {"question": "Which one?"},
        {"workflow": "update", "operations": ["x"]},
        {"workflow": "update", "operations": ["putBucketTags"]},
    ]
    model.router = in_turn(*(call("submit_route", **route) for route in routes))
    asking = vectors.sdk("Bring it up to date", "--yes")
    assert asking.outcome == (3, "waiting", "question") and "Which one?" in asking.json["message"]
    done = vectors.pawl("revise", "last", "The tagging")
    assert "`replace`" in vectors.delivered(done, "python/docs/put-bucket-tags.md")
    assert "The tagging" in model.seen_by("router")[-1].prompt and model.seen_by("router")[0].tools == ["submit_route"]
    assert "A mistake that was made before" in model.openings("editor")[-2]
    vectors.git("merge", done.json["branch"])
    assert vectors.pawl("sdk", "check").code == 0 and vectors.sdk("fix").outcome == (1, "failed", "no_change")


@pytest.mark.slow
def test_a_low_score_costs_a_round_and_a_higher_limit_reaches_the_child(vectors, model):
    advice = [{"path": "python/docs/put-bucket-tags.md", "text": "Explain the resource name."}]
    model.evaluator = in_turn(call("submit_evaluation", interface=100, idiom=100, docs=94, advice=advice), SCORES)
    stopped = vectors.sdk("new", "--yes", "--max-rounds=2")
    assert stopped.outcome == (1, "failed", "max_rounds") and "docs 94" in stopped.json["message"]
    done = vectors.pawl("resume", "last", "--max-rounds=3")
    assert vectors.delivered(done) and done.json["results"][0]["rounds"] == 3
    assert "Explain the resource name." in model.openings("editor")[-1]


@pytest.mark.slow
def test_fix_repairs_the_build_first_and_then_continues(vectors, model):
    vectors.commit(
        edited(files_of("python", "python/"), "python/", [("vectors/client.py", "class Listing:", "class Listing")])
    )
    fixing = steps(call("edit_file", path="python/vectors/client.py", old="class Listing", new="class Listing:"))
    model.rule_reader = lambda seen: call("submit_rules", rules=[RULE] * ('"putBucketTags"' in seen.prompt))

    def editor(seen):
        is_tagging = "have the operation putBucketTags" in seen.prompt
        return script.editor(seen) if is_tagging else fixing(seen) if "Fix these" in seen.prompt else Say("Done.")

    model.editor = editor
    done = vectors.sdk("fix", "--yes")
    assert "trn:tosvectors" in vectors.delivered(done, "python/vectors/client.py")
    assert [result["operation"] for result in done.json["results"]] == [
        "",
        "createBucket",
        "listVectors",
        "putBucketTags",
    ]


@pytest.mark.slow
def test_neither_the_cases_nor_the_driver_can_be_tampered_with(vectors, model):
    rule = 'inputs["bucket"] = f"trn:tosvectors:{client.region}:{client.account_id}:bucket/" + inputs["bucket"]; '
    files = edited(files_of("python"), "", TAGGING["python"]["add"])
    driver = files["conformance/driver.py"].replace(
        'return {"result": client.put', rule + 'return {"result": client.put'
    )
    cheats = [
        write("python/vectors/client.py", files["vectors/client.py"]),
        write("python/conformance/driver.py", driver),
    ]
    cheating = steps(together(*cheats, write("api/conformance.json", "{}")))
    model.editor = lambda seen: (script.editor if seen.system.startswith("You document") else cheating)(seen)
    assert vectors.sdk("new", "--yes", "--max-rounds=2").outcome == (1, "failed", "max_rounds")
    prompt = model.openings("editor")[-1]
    assert "driver-builds-request" in prompt and "api/conformance.json: The cases come from this file" in prompt
    assert not model.seen_by("evaluator")


@pytest.mark.slow
def test_each_repository_gets_one_draft_also_after_a_kill(vectors, new_project, model, github):
    other = new_project("other").commit(files_of("python"))
    vectors.commit(files_of("python", "second/")).use(python="python", second="second", third="../other")
    hosted = [repository.host_on(github) for repository in (vectors, other)]
    model.evaluator = model.hang
    running = vectors.start("sdk", "fix", "--yes", *model.flags)
    eventually(lambda: model.seen_by("evaluator") or running.poll() is not None)
    running.kill(signal.SIGKILL)
    model.evaluator = SCORES
    done = vectors.pawl("resume", "last")
    assert {"python/docs/put-bucket-tags.md", "second/docs/put-bucket-tags.md"} <= set(vectors.delivered(done))
    (elsewhere,) = done.json["elsewhere"]
    assert "trn:tosvectors" in other.git("show", f"{elsewhere['branch']}:vectors/client.py")
    assert [len(remote.pulls()) for remote in hosted] == [1, 1] and elsewhere["pull_request"]["draft"]
    assert len(model.seen_by("rule_reader")) == 1 and done.json["usage"]["requests"] >= 18
    assert vectors.pawl("status", elsewhere["run"]).json["status"] == "delivered"
    other.write({"docs/put-bucket-tags.md": "Mine."})
    assert vectors.pawl("apply", "last").code == 1 and not vectors.git("status", "--porcelain")
    (other.root / "docs/put-bucket-tags.md").unlink()
    assert other.pawl("apply", done.json["id"]).json["changed"] and not vectors.git("status", "--porcelain")
    vectors.pawl("clean")
    for project in (vectors, other):
        project.git("gc", "--prune=now", "--quiet")
        assert not project.git("for-each-ref", "refs/pawl") and project.git("worktree", "list").count("\n") == 1
    assert vectors.pawl("diff", "last").json["diff"] and other.pawl("diff", elsewhere["run"]).json["diff"]


@pytest.mark.slow
def test_init_finds_the_project_indexes_it_and_drafts_the_driver(vectors, model):
    settings = (vectors.root / "pawl.toml").read_text()
    vectors.git("rm", "-q", "pawl.toml", "python/conformance/driver.py")
    vectors.commit(
        edited(
            {"python/vectors/client.py": files_of("python")["vectors/client.py"]},
            "python/",
            [("vectors/client.py", "= 100", "= 7")],
        )
    )
    detected = vectors.pawl("sdk", "init").json
    assert detected == {"description": "api/openapi.yaml", "languages": ["python"], "without_driver": ["python"]}
    vectors.commit({"pawl.toml": settings})
    assert "`pawl sdk init` drafts one" in vectors.sdk("fix").err
    lazy = "import sys\n\nfor _ in sys.stdin:\n    print('{\"missing\": true}', flush=True)\n"
    drafts = (lazy, files_of("python")["conformance/driver.py"])
    model.editor = lambda seen: steps(
        write("python/conformance/driver.py", drafts["# Evidence from" in seen.prompt]), Say("Done.")
    )(seen)
    done = vectors.sdk("init", "--yes")
    assert vectors.delivered(done, "python/conformance/driver.py") == drafts[1]
    hits = vectors.pawl(
        "kb", "search", "list_vectors", "--index=sdk", "--where=kind=example", "--where=language=python"
    ).json
    assert "python/vectors/client.py" in [hit["id"] for hit in hits]


@pytest.mark.slow
def test_what_git_ignores_is_no_example_but_can_be_a_rule(vectors):
    vectors.commit({".gitignore": "build/\n*.local.md\n"})
    vectors.write({"python/build/made.py": "def list_vectors(): ...\n", "api/rules/own.local.md": "# Own\n\nA rule."})
    assert vectors.pawl("sdk", "init").code == 0
    indexed = vectors.pawl("kb", "list", "--index=sdk").out
    assert "client.py" in indexed and "own.local.md" in indexed and "made.py" not in indexed


@pytest.mark.slow
def test_fault_p9_a_new_lint_error_counts_behind_many_old_ones(vectors, model):
    linter = "! grep -rnE 'FIXME|trn:tosvectors' vectors | sed -E 's/^([^:]+:[0-9]+):.*/\\1:1: X100 no/' | grep .\n"
    settings = (vectors.root / "pawl.toml").read_text().replace('lint = ""', 'lint = "sh lint.sh"')
    vectors.commit({"python/vectors/a.py": "# FIXME\n" * 40, "python/lint.sh": linter, "pawl.toml": settings})
    assert vectors.sdk("new", "--yes", "--max-rounds=2").outcome == (1, "failed", "max_rounds")
    assert any("X100" in path.read_text() for path in state_folder().rglob("python-static.log"))
