"""The package as users install it, outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from helpers.scripted import call, plan, steps

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
PAWL = "venv/bin/pawl"


def run(*argv, cwd=None):
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--python", "venv/bin/python", "-q", *arguments], check=True)


def install(requirement):
    pip("install", "--no-compile", "-c", ROOT / "constraints.txt", requirement)


def test_a_git_url_and_then_a_wheel_with_its_extras(tmp_path, model, monkeypatch):
    """One environment serves both, since filling it takes most of the time."""
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    install(f"git+{ROOT.as_uri()}")
    the_core_names_the_extra_and_runs_the_demo_on_a_scripted_model(model)

    pip("uninstall", "-y", "pawlwork")
    pip("wheel", "--no-deps", ROOT)
    install(f"{next(tmp_path.glob('*.whl'))}[local,knowledge]")
    run_id = the_demo_has_an_honest_outcome_on_the_tiny_model()
    the_knowledge_base_finds_its_samples()
    the_pages_show(run_id)


def the_core_names_the_extra_and_runs_the_demo_on_a_scripted_model(model):
    refused = run(PAWL, "demo")
    assert refused.returncode == 2 and "needs the 'local' extra" in refused.stderr
    model.planner = plan(files=["stats.py"], criteria=[{"text": "No crash"}])
    model.editor = steps(call("edit_file", path="stats.py", old="len(numbers)", new="max(1, len(numbers))"))
    assert run(PAWL, "demo", *model.flags).returncode == 0


def the_demo_has_an_honest_outcome_on_the_tiny_model():
    """The model is too weak to be expected to succeed. Whatever Pawlwork says about its work must be true."""
    done = run(PAWL, "demo", "--model", TINY, "--max-rounds=2", "--context-window=1500", "--json")
    result = json.loads(done.stdout)
    assert result["usage"]["requests"] >= 1 and result["usage"]["tokens"] > 50, done.stderr
    run("git", "clone", "--branch", result["branch"], result["checkout"], "clone").check_returncode()
    branch_passes = run(sys.executable, "-m", "unittest", cwd="clone").returncode == 0
    assert (result["status"] == "delivered") == branch_passes == (done.returncode == 0)
    honest_ends = {None, "max_rounds", "no_plan", "gave_up", "review_unavailable", "review_unresolved"}
    assert result["reason"] in honest_ends, done.stderr
    return result["id"]


def the_knowledge_base_finds_its_samples():
    run(PAWL, "kb", "init").check_returncode()
    assert "1. Warranty" in run(PAWL, "kb", "search", "How long is the warranty?").stdout


def the_pages_show(run_id):
    with subprocess.Popen([PAWL, "web", "--port=0", "--json"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with httpx2.Client(base_url=url.partition("/?")[0], follow_redirects=True, trust_env=False) as client:
                assert run_id in client.get(url).text
                client.headers["Authorization"] = f"Bearer {url.partition('=')[2]}"
                for path in (f"/runs/{run_id}", f"/runs/{run_id}/timeline", "/charts", "/static/pages.js"):
                    assert client.get(path).status_code == 200, path
        finally:
            server.terminate()
