import shutil
from pathlib import Path

from helpers.installs import INSTALLS, NEEDS_INSTALLS

pytestmark = [*NEEDS_INSTALLS]
SCRIPT = Path(__file__).parents[2] / "examples/accessibility/check-accessibility.mjs"
CHECK = f"node {SCRIPT.name} 'python3 -m http.server --bind 127.0.0.1 $PORT'"
# The placeholder satisfies axe. The image without a text is an old fault, which must not block.
PAGE = """<!doctype html><html lang="en"><title>Search</title><h1>Search</h1><img src="logo.png">
<label for="words" style="display: {}">Words</label><input id="words" placeholder="Type here">
"""


def test_a_hidden_label_fails_and_a_visible_one_passes(new_project):
    project = new_project()
    for package in ("axe-core", "playwright-core"):
        shutil.copytree(f"{INSTALLS}/chat/node_modules/{package}", project.root / "node_modules" / package)
    files = {SCRIPT.name: SCRIPT.read_text(), "package.json": "{}", ".gitignore": "node_modules\n"}
    project.commit(files | {"index.html": PAGE.format("inline")})

    project.write({"index.html": PAGE.format("none")})
    hidden = project.pawl("verify", "--check", CHECK, "--reruns=0")
    assert (hidden.code, hidden.json["tests"]["broken"]) == (1, ["/ hidden-label"]), hidden.out

    project.write({"index.html": PAGE.format("block")})
    visible = project.pawl("verify", "--check", CHECK, "--reruns=0")
    assert (visible.code, visible.json["tests"]["still_failing"]) == (0, ["/ image-alt"]), visible.out
