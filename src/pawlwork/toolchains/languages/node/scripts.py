"""The scripts in `package.json`: which of them a command calls, and which of them test the project."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.node.managers import package_manager
from pawlwork.toolchains.languages.node.manifest import read_manifest, read_scripts
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands, split_chain

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_QUIET_FLAGS = ("-s", "--silent", "--quiet", "--color", "--if-present")
_OTHER_TEST_SCRIPTS = ("test:unit", "test-unit", "unit", "tests-only", "test:only", "test:node", "test:ci", "test-ci")
_TEST_FILES = ["*.test.[jt]s", "*.test.[jt]sx", "*.spec.[jt]s"]
_PROGRAM_PREFIXES = {"npm": "npx ", "pnpm": "pnpm exec ", "yarn": "yarn run ", "bun": "bun run "}
_MAX_DEPTH = 5


def called_script_name(words: Sequence[str]) -> str | None:
    """The script that a command such as `npm run lint` calls. None if it adds arguments, or calls none."""
    program, *arguments = [word for word in words if word not in _QUIET_FLAGS] or [""]
    if program not in _MANAGERS:
        return None
    match arguments:
        case ["run" | "run-script", name]:
            return name
        case ["test" | "t"] if program == "npm":
            return "test"
        case [name] if program in ("pnpm", "yarn"):
            return name
    return None


def called_scripts(words: Sequence[str], folder: str, files: TreeFiles) -> list[str]:
    """The texts of the called script and of those that run before and after it, in their order."""
    name = called_script_name(words)
    if not name:
        return []
    scripts = read_scripts(files, folder)
    if name not in scripts:
        return []
    return [scripts[called] for called in (f"pre{name}", name, f"post{name}") if called in scripts]


def candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    """The `test` script comes first. The others serve where it needs a build, or has a step that cannot work here."""
    manager = package_manager(files_in(files, _workspace_root(folder, files)) or files).name
    scripts = read_scripts(files, folder)
    names = [name for name in ("test", *_OTHER_TEST_SCRIPTS) if "no test specified" not in scripts.get(name, "")]
    runs = [_run(manager, name) for name in names if name in scripts]
    if not runs:
        yield from _checks_without_a_test_script(manager, folder, files)
        return

    yield runs[0]
    build = _build_command(manager, folder, files)
    test_steps = [step for step in _steps_of(runs[0], folder, files) if commands.names_a_runner(step)]
    if test_steps and test_steps != _steps_of(runs[0], folder, files):
        runs.insert(1, " && ".join(_as_command(manager, step) for step in test_steps))
    yield from runs[1:2]
    if build:
        yield f"{build} && {runs[0]}"
    yield from runs[2:]


def _checks_without_a_test_script(manager: str, folder: str, files: TreeFiles) -> Iterator[str]:
    if _is_workspace_root(folder, files) and _has_tested_member(folder, files):
        return  # Each package gets its own check when a change reaches it.
    if manager == "bun" and match_globs(files.entries, [folder + glob for glob in _TEST_FILES]):
        yield "bun test"
    elif "build" in read_scripts(files, folder):
        yield _run(manager, "build")


def _run(manager: str, script: str) -> str:
    if script == "test" and manager != "bun":  # `bun test` is Bun's own runner.
        return f"{manager} test"
    return f"{manager} run {script}"


def _as_command(manager: str, step: str) -> str:
    """A step of a script as a command of its own, which must find the project's programs."""
    program = step.split()[0]
    if program in (*_MANAGERS, "node", "npx") or not re.fullmatch(r"[\w-]+", program):
        return step
    return _PROGRAM_PREFIXES[manager] + step


def _steps_of(script: str, folder: str, files: TreeFiles, depth: int = 0) -> list[str]:
    steps = []
    for part in split_chain(script):
        called = []
        part_commands = simple_commands(part)
        if len(part_commands) == 1 and depth < _MAX_DEPTH:
            called = called_scripts(part_commands[0], folder, files)
        for text in called:
            steps += _steps_of(text, folder, files, depth + 1)
        if not called:
            steps.append(part)
    return steps


def _build_command(manager: str, folder: str, files: TreeFiles) -> str:
    """In a workspace, a package's tests may import what the others build."""
    root = _workspace_root(folder, files)
    to_root = "../" * folder.removeprefix(root).count("/")
    if "build" in read_scripts(files, root):
        command = _run(manager, "build")
    elif _is_workspace_root(root, files) and manager == "pnpm":
        command = "pnpm --recursive run build"
    elif _is_workspace_root(root, files) and manager == "npm":
        command = "npm run build --workspaces --if-present"
    else:
        return ""
    return f"(cd {to_root} && {command})" if to_root else command


def _workspace_root(folder: str, files: TreeFiles) -> str:
    """The nearest folder, from this one up, that declares a workspace. Without one, it is the folder itself."""
    for candidate in [folder, *folders_above(folder)]:
        if _is_workspace_root(candidate, files):
            return candidate
    return folder


def _is_workspace_root(folder: str, files: TreeFiles) -> bool:
    return f"{folder}pnpm-workspace.yaml" in files.entries or "workspaces" in read_manifest(files, folder)


def _has_tested_member(folder: str, files: TreeFiles) -> bool:
    return bool(files.paths_containing(['"test"'], [f"{folder}*/package.json"]))
