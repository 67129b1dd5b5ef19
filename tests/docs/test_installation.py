"""The ways to install that docs/installation.md gives."""

import os
import subprocess
from pathlib import Path

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.suites import GOOD_SOURCE, UNITTEST

ROOT = Path(__file__).parents[2]
UV = f"{INSTALLS}/uv/bin/uv"

pytestmark = NEEDS_INSTALLS


def build_wheel(folder):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("pawlwork-*.whl"))


@pytest.mark.parametrize("installer", ["uv, from a git URL", "pipx, from a wheel"])
def test_an_installed_pawl_gives_a_verdict(suite, tmp_path, monkeypatch, installer):
    constraints = ROOT / "constraints.txt"
    monkeypatch.setenv("UV_CONSTRAINT", str(constraints))
    monkeypatch.setenv("PIP_CONSTRAINT", str(constraints))
    if installer.startswith("uv"):
        subprocess.run([UV, "tool", "install", "--quiet", f"pawlwork @ git+{ROOT.as_uri()}"], check=True)
    else:
        subprocess.run([UV, "tool", "run", "--quiet", "pipx", "install", build_wheel(tmp_path / "dist")], check=True)

    suite.write({"calc.py": GOOD_SOURCE})
    pawl = Path(os.environ["HOME"], ".local/bin/pawl")
    verdict = subprocess.run([pawl, "verify", "--check", UNITTEST], cwd=suite.root, capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    assert "fixed: test_calc.T.test_add" in verdict.stdout
