"""C and C++ projects that CMake builds. Meson's are only recognised, so that none is taken as checked."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.toolchains.profiles import Formatter, LanguageProfile, ManifestFormat
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles

_BUILD_FOLDER = "cmake-build"  # `build` is often a folder of the project's own.
_SOURCES = [".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp"]
_TEST_SIGNS = ["enable_testing", "ENABLE_TESTING", "include(CTest", "add_test", "_discover_tests"]
_OPTION_THAT_IS_OFF = re.compile(r'(?is)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)')
_OPTION = re.compile(r"(?i)\boption\s*\(\s*(\w+)")
_TEST_COMMAND = re.compile(
    r"(?i)\b(?P<name>add_test|set_tests_properties|set_property(?=\s*\(\s*TEST\b))"
    r"\s*\(\s*(?:(?:NAME|TEST)\s+)?(?P<test>[^\s()]+)[^()]*\)"
)
_DECIDES_THE_OUTCOME = re.compile(r"WILL_FAIL|_REGULAR_EXPRESSION|SKIP_|DISABLED")
_CONDITION = re.compile(r"(?i)\bif\s*\(\s*(\w+)\s*\)")
# `include(CTest)` turns this switch on, which does not help if it comes only after the condition.
_TESTING_CONDITION = re.compile(r"(?i)\bif\s*\(\s*BUILD_TESTING\s*\)")
_BUILDS_TESTS = re.compile(
    r"(?i)(?!(\w+_)?(NO|SKIP|DISABLE|WITHOUT)_)(\w+_)?((BUILD|ENABLE|WITH)_)?(UNIT_?)?TEST(S|ING)?"
)


def _candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    root_file = files.text(f"{folder}CMakeLists.txt")
    if not root_file or not files.paths_containing(_TEST_SIGNS, [f"{folder}*CMakeLists.txt", f"{folder}*.cmake"]):
        return
    options = list(filter(_BUILDS_TESTS.fullmatch, _OPTION_THAT_IS_OFF.findall(root_file)))
    # A project may declare its switch with a macro of its own. CMake remembers a switch in the build folder, so
    # commands with and without one cannot be tried in turn.
    declared = _OPTION.findall(root_file)
    if re.search(r"(?i)\binclude\s*\(\s*CTest", _TESTING_CONDITION.split(root_file)[0]):
        declared.append("BUILD_TESTING")
    switches = [
        name for name in _CONDITION.findall(root_file) if _BUILDS_TESTS.fullmatch(name) and name not in declared
    ]
    yield _build_and_test([*options, *dict.fromkeys(switches)])


def _build_and_test(options: Sequence[str]) -> str:
    configure = " ".join(["cmake -S . -B", _BUILD_FOLDER, *(f"-D{name}=ON" for name in options)])
    build = f'cmake --build {_BUILD_FOLDER} --parallel "$(nproc)"'
    return f"{configure} && {build} && ctest --test-dir {_BUILD_FOLDER}"


def _is_subdirectory(folder: str, files: TreeFiles) -> bool:
    """Each folder of a CMake project has a CMakeLists.txt, and only the outermost stands for a project."""
    return any(f"{above}CMakeLists.txt" in files.entries for above in folders_above(folder))


def _copy_test_settings(donor: str, manifest: str, keys: Sequence[str]) -> str | None:
    """Restores how each old test is run and judged. All else in the file may be needed to build the new source."""
    old_commands = {_key_of(match): match[0] for match in _TEST_COMMAND.finditer(donor)}

    def restore(match: re.Match[str]) -> str:
        if match[0] in donor:
            return match[0]
        if _key_of(match) in old_commands:
            return old_commands[_key_of(match)]
        decides_an_old_test = _DECIDES_THE_OUTCOME.search(match[0]) and match["test"] in donor
        return "" if decides_an_old_test else match[0]

    restored = _TEST_COMMAND.sub(restore, manifest)
    return restored if restored != manifest else None


def _key_of(command: re.Match[str]) -> tuple[str, str]:
    return command["name"].lower(), command["test"]


PROFILE = LanguageProfile(
    name="cmake",
    order=70,
    files=["CMakeLists.txt"],
    is_fallback=True,  # Beside a manifest of another language, it usually builds that language's extension.
    markers=["CMakeLists.txt", "meson.build"],
    is_part_of_outer_project=_is_subdirectory,
    sources=_SOURCES,
    test_files=r"[._-](tests?|spec|unittest)\.(cc?|cpp|cxx)$|(^|/)test[_-][^/]*\.(cc?|cpp|cxx)$",
    candidate_checks=_candidate_checks,
    formatters=[Formatter("clang-format -i", [f"*{suffix}" for suffix in _SOURCES], [".clang-format"])],
    manifests=["CMakeLists.txt", "*/CMakeLists.txt", "*.cmake"],
    manifest_formats=[ManifestFormat("CMakeLists.txt", lambda text: [], _copy_test_settings)],
    lists_its_tests=True,
    installed_paths=[f"*{_BUILD_FOLDER}"],
    build_folders=[_BUILD_FOLDER],
)
