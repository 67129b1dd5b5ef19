"""How the harness for SDKs judges a case and a delivery. A whole eval is in test_other_workflows.py."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from pawlwork.config.loader import load_settings
from pawlwork.engine.journal import Journal
from pawlwork.evals.capture import _sdk_case
from pawlwork.evals.harnesses import sdk as sdk_harness
from pawlwork.evals.harnesses.base import AttemptSlot
from pawlwork.evals.suites import SdkCase
from pawlwork.home import state_folder
from pawlwork.workflows.sdk.launch import load_committed_project
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workspace.git.repository import Repository

from helpers.evals import write_suite
from helpers.mail import WITHOUT_A_DRIVER, mail_files
from helpers.vectors import RULE, edited


@pytest.fixture
def harness(tmp_path):
    with closing(Journal(state_folder())) as journal:
        yield sdk_harness.SdkHarness(None, None, journal, "report", tmp_path, print)


@pytest.fixture
def first_problem(harness, tmp_path, monkeypatch):
    """Judges a project's last commit as if a run had delivered it."""

    def judge(project, **fields):
        repository = Repository.find(project.root)
        head = repository.head()
        monkeypatch.setattr(sdk_harness, "final_tree", lambda *_: repository.tree_of(head))
        committed = load_committed_project(repository, load_settings(project.root, {}))
        case = SdkCase(id="case", repository=str(project.root), **fields)
        slot = AttemptSlot(tmp_path, None, print)
        return asyncio.run(harness._check_delivery(case, committed, SimpleNamespace(base=head), slot))

    return judge


@pytest.mark.slow
def test_an_sdk_without_a_driver_is_checked_and_only_an_update_may_keep_its_baseline(new_project, first_problem):
    lacks_field = "mail/resources.py", "    click_tracking: NotRequired[bool]\n", ""
    project = new_project().commit(edited(mail_files("python"), "python/", [lacks_field]))
    project.commit({"pawl.toml": WITHOUT_A_DRIVER}).pawl("sdk", "check", "--update-baseline")
    project.commit({})
    operations = ["patchDomainsByDomainId"]
    assert "error [unchecked]" in first_problem(project, operations=operations, request="new")
    assert first_problem(project, operations=operations, request="update") == ""


@pytest.mark.slow
def test_a_cases_rule_can_name_a_setting_of_the_client(vectors, first_problem):
    rule = {"operation": "listVectors", "parameter": "bucket", "sends": "{tenant}-{bucket}"}
    assert "acme-" in first_problem(vectors, operations=["listVectors"], rules=[rule], client={"tenant": "acme"})


def test_a_captured_case_keeps_the_clients_settings():
    conformance = Conformance(client={"tenant": "acme"})
    state = SdkState.model_construct(home="/api", heads={"/api": "c0"}, named=["a"], conformance=conformance)
    assert _sdk_case(state)["client"] == {"tenant": "acme"}


def test_a_rule_that_matches_nothing_is_refused_before_any_request(vectors, model):
    case = {"repository": ".", "operations": ["putBucketTags"], "rules": [RULE | {"parameter": "buckt"}]}
    write_suite(vectors, "sdk", {"tags": case})
    refused = vectors.pawl("eval", "suite.toml", *model.flags)
    assert "Nothing in the API matches the rule on buckt" in refused.out and not model.requests


def test_a_missed_rule_without_a_source_is_a_wrong_answer(harness):
    case = SdkCase(id="case", repository=".", operations=["putBucketTags"], rules=[RULE | {"source": ""}])
    state = SdkState.model_construct(id="run", status="delivered", conformance=Conformance())
    assert asyncio.run(harness._diagnose(case, state)) == "wrong answer"
