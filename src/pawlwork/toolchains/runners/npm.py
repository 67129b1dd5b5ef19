"""The scripts in `package.json`. Results come from the runners that they start."""

import re
from fnmatch import fnmatchcase

from pawlwork.toolchains.commands import arguments_of
from pawlwork.toolchains.languages.node.manifest import read_scripts
from pawlwork.toolchains.languages.node.scripts import called_scripts
from pawlwork.toolchains.profiles import RunnerProfile, Shim, TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles

# One package's old failure would otherwise hide the tests of the packages after it. Packages that run side by
# side get a prefix on each line of their output, which could then not be read.
_PNPM_SHIM = """
case " $* " in
*" -r "*test* | *" --recursive "*test* | *" --filter"*test* | *" test "*"-r "*)
    set -- --no-bail --workspace-concurrency=1 "$@" ;;
esac
"""
_CALLERS = r"p?npm|npm_execpath|yarn|bun|node --run|npm-run-all2?|run-[sp]|turbo|lerna|nx|start-server-and-test"
_COMPUTED_NAME = re.compile(r"""\brun(-script)? +(--?[\w-]+ +)*["']?[$`/]""")  # A variable, or a pattern of pnpm.
_REACHES_MEMBERS = re.compile(r"\b(turbo|lerna|nx|workspaces?)\b|\s(-r|-ws?|-F|--recursive|--filter)\b")


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    """Any argument may name a script, also as a glob such as `test:*`, or as concurrently's `npm:test`."""
    names: list[str] = []
    for arguments in arguments_of(_CALLERS, script):
        names += ["test" if word == "t" else word.lstrip(":").rpartition("=")[2] for word in arguments]
    if not names:
        return []
    globs = [f"{prefix}{name}" for name in names for prefix in ("pre", "", "post")]
    globs.append("test*")  # A program may call these in a way that no command shows.
    if _COMPUTED_NAME.search(script):
        globs = ["*"]

    packages = [folder]
    if _REACHES_MEMBERS.search(script):
        manifests = files.paths_containing(['"scripts"'], [f"{folder}*/package.json"])
        packages += [path.removesuffix("package.json") for path in manifests]

    scripts = []
    for package in packages:
        for name, text in read_scripts(files, package).items():
            if any(fnmatchcase(name, glob) for glob in globs):
                scripts.append(TaskScript(text, package))
    return scripts


PROFILE = RunnerProfile(
    name="npm",
    order=150,
    language="node",
    command=r"\b(p?npm|yarn) test\b",
    spellings={r"\b(p?npm|yarn) (?:run(?:-script)? test|t)(?![\w:-])": r"\1 test"},
    shim=Shim("pnpm", _PNPM_SHIM),
    stopped_early=r"ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL|run failed: command +exited|^lerna ERR! .* exited",
    called_scripts=called_scripts,
    task_scripts=_task_scripts,
    error_line=r"^npm (error|ERR!) (40\d \w|notarget No|network request|ERESOLVE |git error|ssh: |fatal: )",
)
