"""The fields of a language's profile and of a test runner's profile.

Only `name` is required. A field that is described as a pattern is a regular expression, and is joined with the same
field of the other profiles. Globs start at the project's root, and `*` in them also crosses folders.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pawlwork.toolchains import junit
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.installer import Installer
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.tree_files import TreeFiles

CaseReader = Callable[[str], Iterable[CaseResult]]


@dataclass(frozen=True)
class CommandRule:
    """A command, and the condition under which it fits a project. A rule without `files` always fits."""

    command: str
    files: Sequence[str] = ()  # Globs, one of which must match.
    unless: Sequence[str] = ()  # Globs, none of which may match.
    containing: str = ""  # A pattern that the first matching file must contain,
    lacking: str = ""  # and one that it must then not contain.

    def applies(self, files: TreeFiles) -> bool:
        paths = match_globs(files.entries, self.files)
        if self.files and not paths:
            return False
        if match_globs(files.entries, self.unless):
            return False
        if not self.containing:
            return True
        text = files.text(paths[0]) or ""
        if self.lacking and re.search(self.lacking, text):
            return False
        return bool(re.search(self.containing, text))


@dataclass(frozen=True)
class Formatter:
    """A formatter, and the condition under which a project uses it."""

    command: str  # The paths of the files to format are appended.
    formats: Sequence[str]  # Globs for those files.
    settings: Sequence[str]  # Globs, one of which must match a file
    containing: str = ""  # that contains this pattern.

    def applies(self, files: TreeFiles) -> bool:
        paths = match_globs(files.entries, self.settings)
        return any(re.search(self.containing, files.text(path) or "") for path in paths)


@dataclass(frozen=True)
class DeclaredScript:
    """Shell commands that a project runs together, such as a CI job or a tox environment."""

    text: str
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FileCheckRule:
    """Checks that run once for each file of a kind. `{file}` and `{folder}` in a command stand for that file."""

    commands: Sequence[str]
    files: Sequence[str]
    unless: Sequence[str] = ()
    # Takes the command, the file's path and the file's text, and returns the command to run.
    adapt_command: Callable[[str, str, str], str] | None = None


@dataclass(frozen=True)
class ManifestFormat:
    """A kind of file that declares dependencies, and that may also hold the settings of runners and linters."""

    name: str  # A glob for the file's name.
    # Takes the file's text, and returns each package's name with its version as written.
    read_dependencies: Callable[[str], Iterable[tuple[str, str]]]
    # Takes a donor's text, the manifest's text and the keys of the settings. Returns the manifest with the donor's
    # settings, or None if they are the same already.
    copy_settings: Callable[[str, str, Sequence[str]], str | None] | None = None
    setting_keys: Sequence[str] = ()  # Runners add theirs through `manifest_keys`.
    # Takes the file's text, and returns the part of it that an install depends on. By default, that is all of it.
    install_inputs: Callable[[str], object] | None = None


@dataclass(frozen=True)
class ProbeRequest:
    """What the gate asks of the runners behind one command."""

    reports_folder: Path
    selected: Sequence[CaseResult]  # The tests to run. All tests run if it is empty.
    tree_variables: Mapping[str, str]  # The environment variables that the tree's dependencies set.

    @property
    def names(self) -> list[str]:
        return sorted({case.name for case in self.selected})

    @property
    def plain_names(self) -> list[str]:
        """The selected names that need no quoting in a runner's filter expression."""
        return [name for name in self.names if re.fullmatch(r"[\w.]+", name)]


@dataclass(frozen=True)
class NodeProbe:
    """JavaScript that runs first in a runner's process. `probes/node.cjs` lists what it can use."""

    program: str  # A JavaScript regular expression for the path of the runner's main script.
    script: str


@dataclass(frozen=True)
class Shim:
    """Shell code that runs in place of a program on PATH, and may change `"$@"` before the real `$program` starts."""

    program: str
    script: str


@dataclass(frozen=True)
class TaskFiles:
    """Files that define what a tool runs. They configure the tests only if a check calls that tool."""

    program: str  # A pattern for the tool's name.
    paths: str  # A pattern for the files' paths.


@dataclass(frozen=True)
class TaskScript:
    """What a task runner runs for one task: a recipe, a package script and the like."""

    text: str
    folder: str  # Where it starts, with a closing slash. It is empty for the root.


@dataclass(frozen=True, kw_only=True)
class ToolchainProfile:
    """The fields that languages and runners share."""

    name: str
    order: int = 500  # Profiles are consulted by this number, lowest first, and then by name.
    config_files: str = ""  # A pattern for paths that configure a runner, or that would be loaded in its place.
    managed_variables: str = ""  # A pattern for environment variables that the gate never takes from the user's shell.
    setup_errors: str = ""  # A pattern for a test's error that means that the test never reached its subject.
    error_line: str = ""  # A pattern for a line of output that says what went wrong.


@dataclass(frozen=True, kw_only=True)
class LanguageProfile(ToolchainProfile):
    # Detect. A `Callable` here takes a project's folder, with a closing slash or empty, and the whole tree.
    files: Sequence[str] = ()  # Globs, one of which shows that the project at the root is in this language.
    is_fallback: bool = False  # Its checks are used only if no earlier language has one.
    markers: Sequence[str] = ()  # A folder with a file of one of these names is a project.
    may_lie_among_tests: bool = False  # A marker in a folder such as `tests` marks a project too, and not a fixture.
    needs_marker: bool = True  # If false, code outside any project belongs to a project at the root.
    sources: Sequence[str] = ()  # The suffixes of its code.
    test_files: str = ""  # A pattern for the paths of its tests.
    lists_its_tests: bool = False  # A test file takes part only if a manifest names it.
    test_signs: Sequence[str] = ()  # If given, a project has tests only if its code contains one of these.
    # The commands that may test the project, the likeliest first. The `checks` of its runners come before them.
    candidate_checks: Callable[[str, TreeFiles], Iterable[str]] | None = None
    file_checks: Sequence[FileCheckRule] = ()

    # Relate projects.
    is_part_of_outer_project: Callable[[str, TreeFiles], bool] | None = None  # Its marker then marks no project.
    is_workspace_member: Callable[[str, TreeFiles], bool] | None = None  # A project above it then installs for it.
    checks_whole_workspace: bool = False  # The check of a workspace's root always tests all of its members.
    package_name: Callable[[str, TreeFiles], str] | None = None  # The name by which others depend on it.
    dependency_files: Sequence[str] = ()  # Globs for the files that have such names, if the manifests do not.

    # Lint and format.
    formatters: Sequence[Formatter] = ()  # The first that applies is used.
    linters: Sequence[CommandRule] = ()  # `pawl init` suggests each that applies. None runs unasked.
    linter_programs: Sequence[str] = ()
    linter_files: str = ""  # A pattern for paths that configure a linter.

    # Install.
    manifests: Sequence[str] = ()  # Globs for the files that decide what is installed, lock files included.
    manifest_formats: Sequence[ManifestFormat] = ()
    setup: Sequence[CommandRule] = ()  # The first that applies installs a project's dependencies.
    installer: type[Installer] = Installer  # A subclass does what such rules cannot, such as borrowing packages.
    borrowed_lock_files: Sequence[str] = ()  # The names of the lock files that describe such packages.
    # Takes the checkout, and returns the folders that change when the user installs a package.
    package_folders: Callable[[Path], Iterable[Path]] | None = None
    # A set-up that consists of `install_commands`, and leaves only `installed_paths`, is not run again when the
    # source changes. Both are globs.
    install_commands: Sequence[str] = ()
    installed_paths: Sequence[str] = ()

    # Add packages. `add` takes packages, and writes them into the manifest and the lock file. `lock` brings the first
    # of its `files` in line with the manifest.
    add: Sequence[CommandRule] = ()
    lock: Sequence[CommandRule] = ()
    dev_flags: Sequence[str] = ()
    package_spelling: str = ""  # A pattern for a way to name a package that no other language has.

    # Run. `{cache}` in a variable or a program folder stands for the tree's own build cache.
    variables: Mapping[str, str] = field(default_factory=dict)
    program_folders: Sequence[str] = ()  # Folders of the tree that come first on PATH.
    caches: Sequence[str] = ()  # A new tree starts with a copy of the base's, so they must hold no absolute path.
    build_folders: Sequence[str] = ()  # These outlast a reset of the gate's trees,
    output_folders: Sequence[str] = ()  # and these do not. Neither kind is part of a change.

    # Read.
    # For runners that name no file: takes a project's folder and the tree, and returns how its tests' ids start.
    test_id_prefixes: Callable[[str, TreeFiles], Iterable[str]] = junit.class_prefixes
    crash: str = ""  # A pattern for a crash that names no error class.
    missing_tool: str = ""  # A pattern for the message that a tool is not installed. Its first group is the tool.

    @property
    def source_globs(self) -> list[str]:
        return [f"*{suffix}" for suffix in self.sources]


@dataclass(frozen=True, kw_only=True)
class RunnerProfile(ToolchainProfile):
    # Detect.
    language: str = ""  # The name of the language whose projects it tests.
    checks: Sequence[CommandRule] = ()  # Each that applies may test a project of that language.
    command: str = ""  # A pattern that finds it in a command.
    plain_command: str = ""  # A pattern for the start of a command that runs it and builds nothing.
    is_always_read: bool = False  # A command that names it must give single results to pass as a hidden check.
    spellings: Mapping[str, str] = field(default_factory=dict)  # Patterns for ways to call it, each with the usual one.
    declared_scripts: Callable[[TreeFiles], list[DeclaredScript]] | None = None  # What its files say about testing.
    task_files: TaskFiles | None = None
    manifest_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Its settings, by the manifest's name.
    # Takes a test file's path, and returns the other files that the runner loads for it.
    fixture_files: Callable[[str], Iterable[str]] | None = None

    # Install.
    # Takes the words of a command, and returns the package that must be installed for it, if there is one.
    needed_package: Callable[[Sequence[str]], str | None] | None = None
    # Takes the checks, and returns the commands that prepare it for them while there is a network.
    setup_commands: Callable[[Sequence[str]], list[str]] | None = None
    setup_variables: Callable[[TreeFiles], Mapping[str, str]] | None = None  # Used if there are such commands.

    # Run and select: three ways to ask it for single results, to keep going after a failure, and to run given tests.
    variables: Callable[[ProbeRequest], Mapping[str, str]] | None = None
    node_probe: NodeProbe | None = None
    shim: Shim | None = None
    probe_refused: str = ""  # Its message that it rejects what was added. The check then runs again as it was written.

    # Read.
    read_report: CaseReader | None = None  # Gets each file in the reports folder that is named `{name}-*`.
    read_output: CaseReader | None = None  # Gets the output of every check, so it must recognise its own.
    junit_signature: str = ""  # A JUnit report in the tree that has this near its start goes to `read_report`.
    # Takes the output and the tree's build cache, and tells whether it may have left `TEST-*.xml` files in the tree.
    left_junit_reports: Callable[[str, Path], bool] | None = None
    remove_noise: Callable[[str], str] | None = None  # Takes out of the output what asking for results added.
    flag_that_hides_failure: str = ""  # A command with it exits 0 whatever fails, so the tests' results decide.
    no_tests: str = ""  # A pattern for its message that it found no test.
    failure_count: str = ""  # A pattern whose one group is a number of failures in its summary.
    failed_test: str = ""  # A pattern that matches once for each failed test, for output without a summary.

    # Tell whether a failure kept other work from running.
    stopped_early: str = ""  # A pattern for its message that it did.
    left_work_undone: Callable[[str, TreeFiles], bool] | None = None  # Takes the output and the tree.
    # Takes the words of a command, the folder it may run in and the tree. Returns the scripts that it runs.
    called_scripts: Callable[[Sequence[str], str, TreeFiles], list[str]] | None = None
    # Takes a script, the folder it may run in and the tree. Returns the tasks that it may call, however it calls them.
    task_scripts: Callable[[str, str, TreeFiles], list[TaskScript]] | None = None
