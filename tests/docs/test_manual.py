"""The manual says what the code does."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pawlwork.cli.main import parse_arguments
from pawlwork.config.loader import load_settings

from helpers.scripted import FIX, Say, steps
from write_references import PAGES

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, page):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("name", PAGES)
def test_a_reference_is_as_make_docs_writes_it(name):
    assert (ROOT / "docs" / name).read_text() == PAGES[name]()


def test_every_command_in_the_manual_can_be_parsed():
    text = "\n".join(block for page in MANUAL for block in blocks("sh", page)).replace("\\\n", "")
    lines = re.findall(r"(?m)^pawl .*", text)
    assert len(lines) > 50
    for line in lines:
        words = shlex.split(line, comments=True)[1:]
        parse_arguments(words[: next((n for n, word in enumerate(words) if word in ("|", "<", ">", "&", "&&")), None)])


def test_every_example_of_settings_is_accepted(tmp_path):
    other_files = ("evals.md", "agents.md")
    examples = [block for page in MANUAL if page.name not in other_files for block in blocks("toml", page)]
    examples = [example for example in examples if "[mcp_servers" not in example]  # That is a client's file.
    assert len(examples) > 5
    for example in examples:
        load_settings(tmp_path, {}, example)


def test_every_link_leads_somewhere_and_the_readme_names_every_page():
    for page in MANUAL:
        for target, anchor in re.findall(
            r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", page.read_text())
        ):
            file = page.parent / (target or page.name)
            assert file.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.+)", file.read_text()) if anchor else []
            assert not anchor or anchor in (
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
            )
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in MANUAL[0].read_text()] == []


@pytest.mark.slow
def test_the_examples_of_the_api_run(project, model, pages):
    model.editor = lambda seen: Say("Codes work.") if "writer" in seen.system else steps(FIX)(seen)
    script = "\n".join(blocks("python", ROOT / "docs/api.md"))
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert re.search(r"\ndelivered pawl/\S+\nfail .*\ntank The tank (.*\n)+delivered\n$", done.stdout), done.stderr
    own = project.pawl("runs").json[0]["id"]
    assert "Codes work." in project.start("status", own).wait().out
    assert "writer" in [span["name"] for span in project.pawl("trace", own).json["spans"]]
    assert project.pawl("stats").json["delivery"]["count"] == 2


@pytest.mark.slow
def test_bash_completes_commands_flags_and_runs(project):
    run = project.with_agent("true", "--max-rounds=1").json["id"]
    script = f"""pawl() {{ {sys.executable} -m pawlwork "$@"; }}; eval "$(pawl completion bash)"
        function=$(complete -p pawl | sed -E 's/.*-F ([^ ]+).*/\\1/')
        for COMP_LINE in "$@"; do
            COMP_POINT=${{#COMP_LINE}} COMP_TYPE=9; $function pawl; echo ${{COMPREPLY[@]}}
        done"""
    lines = "pawl appr", "pawl kb sea", "pawl goal --max-ro", "pawl status "
    done = subprocess.run(["bash", "-c", script, "-", *lines], env=os.environ, capture_output=True, text=True)
    assert done.stdout.split() == ["approve", "search", "--max-rounds", "last", run], done.stderr


@pytest.mark.slow
def test_the_hook_says_what_the_readme_shows(new_project):
    source, tests = re.findall(r"(?s)<<'END'\n(.*?)END", (ROOT / "docs/tutorial.md").read_text())
    project = new_project().commit({"shop.py": source, "test_shop.py": tests})
    project.commit({"pawl.toml": 'checks = ["python3 -m unittest"]'})
    assert project.pawl("init", "--hook", "claude").code == 0
    project.write({"test_shop.py": tests.replace(", 21)", ", 8)")})
    reason = project.start("hook", stdin='{"hook_event_name": "Stop"}').wait().json["reason"]
    assert " ".join(blocks("text", ROOT / "README.md")[0].split()) in " ".join(reason.split())
