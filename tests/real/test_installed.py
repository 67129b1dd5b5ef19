"""The package as users install it, outside the checkout, running the demo on a real model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.scripted import call, plan, steps

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def run(*argv, cwd):
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True)


def install(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run(
        [folder / "venv/bin/pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", requirement],
        check=True,
    )
    return folder / "venv/bin/pawl"


def test_a_wheel_runs_the_demo_on_the_tiny_model_with_an_honest_outcome(tmp_path):
    """The model is too weak to be expected to succeed. Whatever Pawlwork says about its work must be true."""
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    pawl = install(tmp_path, f"{next(tmp_path.glob('*.whl'))}[local]")
    done = run(pawl, "demo", "--model", TINY, "--max-rounds=2", "--context-window=1500", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert result["usage"]["requests"] >= 1 and result["usage"]["tokens"] > 50, done.stderr
    run("git", "clone", "--branch", result["branch"], result["checkout"], "clone", cwd=tmp_path).check_returncode()
    branch_passes = run(sys.executable, "-m", "unittest", cwd=tmp_path / "clone").returncode == 0
    assert (result["status"] == "delivered") == branch_passes == (done.returncode == 0)
    honest_ends = {None, "max_rounds", "no_plan", "gave_up", "review_unavailable", "review_unresolved"}
    assert result["reason"] in honest_ends, done.stderr


def test_a_git_url_without_the_extra_names_it_and_runs_the_demo_on_a_scripted_model(tmp_path, model):
    pawl = install(tmp_path, f"git+{ROOT.as_uri()}")
    refused = run(pawl, "demo", cwd=tmp_path)
    assert refused.returncode == 2 and "needs the 'local' extra" in refused.stderr
    model.planner = plan(files=["stats.py"], criteria=[{"text": "No crash"}])
    model.editor = steps(call("edit_file", path="stats.py", old="len(numbers)", new="max(1, len(numbers))"))
    assert run(pawl, "demo", *model.flags, cwd=tmp_path).returncode == 0
