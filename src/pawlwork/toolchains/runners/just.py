"""just. Results come from the runners that its recipes start."""

import re

from pawlwork.toolchains.profiles import CommandRule, DeclaredScript, RunnerProfile, TaskFiles
from pawlwork.workspace.git.tree_files import TreeFiles

_FILES = ["justfile", "Justfile", ".justfile"]
_TEST_RECIPE = re.compile(r"^@?tests?(?: [^:\n]*)?:(?!=).*\n((?:[ \t]+.*\n?)+)", re.M)


def _declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    scripts = []
    for path in _FILES:
        for recipe in _TEST_RECIPE.findall(files.text(path) or ""):
            without_parameters = re.sub(r"\{\{.*?\}\}", "", recipe)
            scripts.append(DeclaredScript(re.sub(r"(?m)^[ \t]+[@-]*", "", without_parameters)))
    return scripts


PROFILE = RunnerProfile(
    name="just",
    language="make",
    checks=[CommandRule("just test", files=_FILES, containing=r"(?m)^@?test\b[^:\n]*:(?!=)")],
    task_files=TaskFiles(program="just", paths=r"(^|/)\.?[jJ]ustfile$"),
    declared_scripts=_declared_scripts,
)
