"""The example in examples/vectors, and a script that does its work."""

import re
import tomllib
from pathlib import Path

from helpers.scripted import Say, call, steps, together, write

EXAMPLE = Path(__file__).parents[2] / "examples/vectors"
TAGGING = tomllib.loads(Path(__file__).with_name("tagging.toml").read_text())
RULE = {
    "operation": "putBucketTags",
    "parameter": "bucket",
    "sends": "trn:tosvectors:{region}:{account_id}:bucket/{bucket}",
    "source": "rules/resource-names.md",
}
RESOURCE = "/v1/tags/trn%3Atosvectors%3Aeu-1%3A2100054321%3Abucket%2F"
SCORES = call("submit_evaluation", interface=98, idiom=96, docs=97)
_TAGS = "Set tags on a bucket.\n      parameters:\n"
NEW_PARAMETER = _TAGS, _TAGS + "        - { name: replace, in: query, schema: { type: boolean } }\n"
# The Python profile without its installs, on the Python that runs the tests.
WITHOUT_INSTALLS = """{{ path = "{}", profile = "python", setup = "", lint = "", \
test = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q -p no:cacheprovider", \
driver = "PYTHONPATH=. python3 -S conformance/driver.py", \
example = "python3 -S pawl_example.py" }}"""


def files_of(folder, into=""):
    root = EXAMPLE / folder
    paths = (path for path in root.rglob("*") if path.is_file() and "_cache" not in str(path.relative_to(root)))
    return {f"{into}{path.relative_to(root)}": path.read_text() for path in paths}


def edited(files, folder, *edit_lists):
    files = dict(files)
    for path, old, new in (edit for edits in edit_lists for edit in edits):
        assert files[folder + path].count(old) == 1, (path, old)
        files[folder + path] = files[folder + path].replace(old, new)
    return files


def page(language, is_updated=False):
    """Made of the page on listing."""
    text, script = (EXAMPLE / language / "docs/list-vectors.md").read_text(), TAGGING[language]
    made = script.get("new_call", script["call"]) if is_updated else script["call"]
    text = re.sub(r'(?m)^(\s*).*"2026/".*', lambda line: line[1] + made, text)
    text = re.sub(r"# List vectors\n\n.*", "# Tag a bucket\n\nSets tags on a bucket.", text)
    rows = "| `tags` | Names and their values. |\n" + "| `replace` | Whether all other tags go. |\n" * is_updated
    return re.sub(r"(?i)\| `prefix`.*\n.*\n", rows, text)


def editor(seen):
    """First the bare name, and after the wire check the repair. A copy of the Python SDK may have any name."""
    name = re.search(r"the (\w+) SDK", seen.prompt)[1]
    folder = (
        match[1] if (match := re.search(r"(?:driver|Write) (\S*?)(?:conformance|examples|docs)/", seen.prompt)) else ""
    )
    language, is_update = name if name in TAGGING else "python", "parameter replace is new" in seen.prompt
    if seen.system.startswith("You document"):
        return steps(write(f"{folder}docs/put-bucket-tags.md", page(language, is_update)))(seen)
    edits = TAGGING[language]["update" if is_update else "repair" if "# Evidence from round" in seen.prompt else "add"]
    calls = [call("edit_file", path=folder + path, old=old, new=new) for path, old, new in edits]
    return steps(together(*calls), Say("Done."))(seen)


def play(model):
    model.editor, model.evaluator, model.rule_reader = editor, SCORES, call("submit_rules", rules=[RULE])
