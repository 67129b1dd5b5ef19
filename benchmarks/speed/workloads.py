"""The jobs whose growth is measured. Each builds a project of a given size, and runs commands in it through `pawl`.

Each also checks that the command did its work, since a command that gives up early would seem to grow well.
"""

import json
import random
import subprocess

from speed.journals import copy_name, copy_run, forget_digests, lengthen, open_journal

from helpers.project import BUGGY, CHECK, CHECK_SCRIPT, FIXED, FIXING
from helpers.suites import UNITTEST

CALCULATOR = {"calc.py": BUGGY, "check.py": CHECK_SCRIPT}


def goal(command, *flags, check=CHECK):
    return ["goal", "Make add add", "--check", check, "--agent", f"cmd:{command}", "--no-review", *flags]


def stop_event(project):
    return json.dumps({"session_id": "one", "cwd": str(project.root), "hook_event_name": "Stop"})


def judge_in_three_ways(project, pawl, command):
    """The shell command makes the change. Each way starts with a home of its own, so none finds results cached."""
    project.commit({"pawl.toml": f"checks = [{UNITTEST!r}]\n"})
    assert pawl("`goal`", *goal(command, check=UNITTEST))["status"] == "delivered"
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    pawl.use_new_home()
    assert pawl("`verify`", "verify", "--base=HEAD")["verdict"] == "pass"
    pawl.use_new_home()
    assert "block" not in pawl("`hook`", "hook", stdin=stop_event(project)).values()


def suite_of(imports, assertions, prefix="test"):
    text = f"import unittest\n\n{imports}\n\n\nclass T(unittest.TestCase):\n"
    for number, assertion in enumerate(assertions):
        text += f"    def {prefix}_{number}(self):\n        self.assertEqual({assertion})\n\n"
    return text


def tests(project, size, pawl):
    sums = [f"add({number}, 3), {number + 3}" for number in range(size)]
    project.commit({"calc.py": BUGGY, "test_calc.py": suite_of("from calc import add", sums)})
    judge_in_three_ways(project, pawl, FIXING)

    project.commit({"calc.py": FIXED})
    project.write({"test_calc.py": suite_of("from calc import add", sums, prefix="test_sum")})
    assert pawl("`verify`, with every test renamed", "verify", "--base=HEAD")["verdict"] == "pass"


def changed_files(project, size, pawl):
    for number in range(size):
        sums = [f"add({number}, 3), {number + 3}"]
        project.write({f"calc{number}.py": BUGGY, f"test_{number}.py": suite_of(f"from calc{number} import add", sums)})
    judge_in_three_ways(project, pawl, "sed -i.bak 's/a - b/a + b/' calc*.py && rm *.bak")


def todos(project, size, pawl):
    items = "".join(f"- [ ] Handle the input of kind {number} in the parser\n" for number in range(size))
    project.commit(CALCULATOR).write({"TODO.md": items})
    ticking = r"sed -i.bak 's/\[ \]/[x]/' TODO.md && rm TODO.md.bak"
    rewording = "sed -i.bak 's/Handle/Read/' TODO.md && rm TODO.md.bak"
    command = f"if [ $PAWL_ROUND = 1 ]; then {FIXING} && {rewording}; else {ticking}; fi"
    run = pawl("`goal`, which rewords all and then ticks them", *goal(command, "--progress-file=TODO.md"))
    assert (run["status"], run["rounds"]) == ("delivered", 2)


def rounds(project, size, pawl):
    """Each round makes one more test pass."""
    reached = [f"min(done, {number}), {number}" for number in range(1, size + 1)]
    project.commit({"calc.py": "done = 0\n", "test_calc.py": suite_of("from calc import done", reached)})
    run = pawl("`goal`", *goal('echo "done = $PAWL_ROUND" > calc.py', f"--max-rounds={size}", check=UNITTEST))
    assert (run["status"], run["rounds"]) == ("delivered", size)
    for command in ("status", "logs", "trace"):
        pawl.as_text(f"`{command}`", command, "last")


def events(project, size, pawl):
    run = project.commit(CALCULATOR).goal(*pawl.model.flags).json["id"]
    with open_journal() as database:
        lengthen(database, run, size)
    pawl.as_text("`logs`", "logs", run)
    pawl.as_text("`trace --all`", "trace", run, "--all")


def runs(project, size, pawl):
    _deliver_many(project, size)
    assert pawl.as_text("`runs`", "runs").count("delivered") == size
    pawl.as_text("`status`", "status", "last")
    stats = pawl("`stats`", "stats")
    assert stats["adoption"]["runs"]["of"] == size
    assert 0.6 < stats["adoption"]["rate"] < 0.7, stats["adoption"]
    forget_digests()
    assert pawl("`stats`, once, on an earlier release's runs", "stats") == stats


def runs_to_clean(project, size, pawl):
    _deliver_many(project, size)
    assert len(pawl("`clean`", "clean")["released"]) == size
    assert len(pawl("`clean --older-than`", "clean", "--older-than=1s")["deleted"]) == size


def _deliver_many(project, count):
    """One run is copied, and each copy gets a base and a change of its own."""
    run = project.commit(CALCULATOR).with_agent(FIXING).json
    subprocess.run(["git", "fast-import", "--quiet"], input=_history(count).encode(), cwd=project.root, check=True)
    project.git("reset", "-q", "--hard")
    replacements = []
    for line in project.git("for-each-ref", "--format=%(parent) %(tree) %(objectname)", "refs/heads/copy").splitlines():
        replacements.append(dict(zip((run["base"], run["tree"], run["commit"]), line.split(), strict=True)))
    with open_journal() as database:
        copy_run(database, run["id"], replacements)
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("DELETE FROM runs WHERE id = ?", [run["id"]])


def _history(count):
    """The input of `git fast-import`. Each run adds five lines to each of two files, out of 200.

    One run in three is never merged. The others are squashed, and a quarter of those with an edit.
    """
    chooser = random.Random(0)
    files = {f"part{n // 20}/module{n}.py": [f"value_{line} = {n}" for line in range(100)] for n in range(200)}
    commands = [_commit("refs/heads/main", files, "from refs/heads/main^0\n")]
    for number in range(count):
        changed = {}
        for path in chooser.sample(list(files), 2):
            added = [f"step_{number}_{line} = 0" for line in range(5)]
            at = chooser.randrange(len(files[path]))
            changed[path] = files[path][:at] + added + files[path][at:]
        branch = f"refs/heads/copy/{copy_name(number)}"
        commands.append(_commit(branch, changed, "from refs/heads/main\n"))
        commands.append(f"reset refs/pawl/{copy_name(number)}/rounds/1\nfrom {branch}\n")
        if number % 3 == 0:
            continue
        if number % 4 == 0:
            changed[path][at + 1] += "  # edited"
        files |= changed
        commands.append(_commit("refs/heads/main", changed))
    return "".join(commands)


def _commit(branch, files, parent=""):
    text = f"commit {branch}\ncommitter Test <test@example.com> 1700000000 +0000\n"
    text += f"data {len(branch)}\n{branch}\n{parent}"
    for path, lines in files.items():
        content = "\n".join(lines) + "\n"
        text += f"M 100644 inline {path}\ndata {len(content)}\n{content}"
    return text


def documents(project, size, pawl):
    chooser = random.Random(0)
    for number in range(size):
        text = f"# Page {number}\n"
        for section in range(4):
            words = [f"word{chooser.randrange(5000)}" for _ in range(100)]
            text += f"\n## Section {section}\n\n{' '.join(words)}.\n"
        project.write({f"docs/part{number // 50}/page{number}.md": text})
    project.commit({})
    pawl("`kb add`", "kb", "add", "docs")
    pawl("`kb add`, with nothing changed", "kb", "add", "docs")
    assert ".md" in pawl.as_text("`kb search`", "kb", "search", "word1 word2")
    assert pawl.as_text("`kb list`", "kb", "list").count(".md") >= size


SDK_SETTINGS = """[sdk]
description = "new.json"
[sdk.languages.python]
path = "python"
setup = ""
build = ""
lint = ""
docs = ""
test = "true"
builtin_driver = 'PYTHONPATH=. python3 -S "{cache}/pawl_driver.py"'
"""
SDK_CLIENT = """import json
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen


class ApiError(Exception):
    def __init__(self, status):
        super().__init__(status)
        self.status = status


class Client:
    def __init__(self, base_url):
        self._base_url = base_url

    def _put(self, path, body):
        request = Request(self._base_url + path, json.dumps(body).encode(), method="PUT")
        request.add_header("Content-Type", "application/json")
        try:
            return json.load(urlopen(request))
        except HTTPError as error:
            raise ApiError(error.code) from None
"""
SDK_METHOD = """
    def put_thing{0}(self, key: str, body: dict):
        return self._put(f"/things{0}/{{quote(key, safe='')}}", body)
"""


def operations(project, size, pawl):
    client = SDK_CLIENT + "".join(SDK_METHOD.format(number) for number in range(size))
    project.write({"old.json": _description(size, "string"), "new.json": _description(size, "integer")})
    project.write({"python/pyproject.toml": '[project]\nname = "things"\nversion = "1"\n'})
    project.commit({"python/things/__init__.py": client, "pawl.toml": SDK_SETTINGS})
    assert f"putThing{size - 1}" in pawl.as_text("`sdk cases`", "sdk", "cases")
    assert len(pawl("`sdk diff`", "sdk", "diff", "old.json", "new.json")["breaking"]) == size
    pawl("`sdk check`", "sdk", "check")


def _description(count, count_type):
    """Each operation has a schema of its own, and all of those share another."""
    paths = {}
    schemas = {"Owner": {"type": "object", "properties": {"name": {"type": "string"}}}}
    for number in range(count):
        properties = {"count": {"type": count_type}, "owner": {"$ref": "#/components/schemas/Owner"}}
        schemas[f"Thing{number}"] = {"type": "object", "required": ["count"], "properties": properties}
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/Thing{number}"}}}
        operation = {
            "operationId": f"putThing{number}",
            "parameters": [{"name": "key", "in": "path", "required": True, "schema": {"type": "string"}}],
            "requestBody": {"required": True, "content": content},
            "responses": {"200": {"description": "The thing.", "content": content}},
        }
        paths[f"/things{number}/{{key}}"] = {"put": operation}
    info = {"title": "Things", "version": "1"}
    return json.dumps({"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}})
