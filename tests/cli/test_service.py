"""What the delivery service decides for the command line, the Python API and the dashboard alike."""

import pytest

from pawlwork import api
from pawlwork.workflows.delivery.service import allowed_actions

IDLE = {"workflow": "run", "status": "stopped", "waits_for": None, "resumable": True, "rounds": 0, "pushed": None}


@pytest.mark.parametrize(
    ("differences", "actions"),
    [
        ({}, ["resume"]),
        ({"rounds": 2}, ["resume", "rewind"]),
        ({"status": "running", "rounds": 2}, ["stop"]),
        ({"status": "waiting", "waits_for": "decision"}, ["approve", "revise", "reject", "stop"]),
        ({"status": "waiting", "waits_for": "resume"}, ["resume", "stop"]),
        ({"status": "delivered", "resumable": False, "rounds": 1}, []),
        ({"status": "delivered", "resumable": False, "rounds": 1, "pushed": "abc"}, ["rewind"]),
        ({"workflow": "support"}, []),
        ({"eval_report": "report"}, []),
    ],
)
def test_the_actions_that_a_run_allows(differences, actions):
    assert allowed_actions(IDLE | differences) == actions


@pytest.mark.parametrize(("prompt", "message"), [(" ", "Say what to do"), ("Make add add", "Give --check")])
async def test_the_api_refuses_a_bad_request_before_it_opens_a_model(project, prompt, message):
    with pytest.raises(api.PawlError, match=message):
        await api.run(prompt, project.root, plan=False, model="nobody:x")
