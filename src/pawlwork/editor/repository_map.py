"""A map of a repository that is too large to list: its most imported files, and what each defines.

It reads lines and parses nothing, so that it takes about a second for any language and size.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.git_grep import git_grep
from pawlwork.toolchains.file_kinds import is_test_path, source_globs

_MODIFIERS = r"((export|default|declare|pub|pub\([a-z]+\)|public|abstract|final|sealed|async|unsafe) )*"
_KINDS = "def|class|function|func|fn|struct|enum|trait|interface|type|record|module"
# Both patterns are for git too, so they keep to what POSIX and Perl share.
_DEFINITION = rf"^({_MODIFIERS}({_KINDS})|export const) (\([^)]*\) )?([A-Za-z][A-Za-z0-9_]*)"
_IMPORT = r'^ *(import|from|use|pub use|#include) |^(export|\}) .*from |require\(|^\s[a-z_ ]*"[^ "]+/[^ "]+"$'
_NAMED_AFTER_THEIR_FOLDER = ("__init__", "index", "mod", "lib")
_MAX_NAMES_PER_FILE = 10
_MAX_LINE_CHARACTERS = 300


def map_repository(files: WorktreeFiles, folder: str, max_characters: int) -> str:
    names_by_path = _definitions(files, files.relative(folder))
    lines = {}
    for path in _by_importance(files, names_by_path):
        names = names_by_path[path]
        line = f"{path}: {', '.join(names[:_MAX_NAMES_PER_FILE])}"
        if len(names) > _MAX_NAMES_PER_FILE:
            line += f", and {len(names) - _MAX_NAMES_PER_FILE} more"
        max_characters -= len(line) + 1
        if max_characters < 0:
            break
        lines[path] = line

    text = "\n".join(lines[path] for path in sorted(lines))
    left_out = len(names_by_path) - len(lines)
    if left_out:
        text += f"\n[{left_out:,} more source files; map a folder to see them]"
    return text


def _definitions(files: WorktreeFiles, folder: str) -> dict[str, list[str]]:
    """The public names at the top level of each source file."""
    prefix = "" if folder == "." else f"{folder}/"
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for path, line in _matching_lines(files, _DEFINITION):
        definition = re.match(_DEFINITION, line)
        if definition and path.startswith(prefix):
            names[path][definition.groups()[-1]] = None
    return {path: list(defined) for path, defined in names.items()}


def _by_importance(files: WorktreeFiles, names_by_path: dict[str, list[str]]) -> list[str]:
    """Files with the same module name share its imports. Tests come last."""
    imports: Counter[str] = Counter()
    for _, line in _matching_lines(files, _IMPORT):
        imports.update(set(re.findall(r"[\w-]+", line)))
    modules = {path: _module_name(path) for path in names_by_path}
    namesakes = Counter(modules.values())

    def rank(path: str) -> tuple[bool, float, int]:
        module = modules[path]
        return is_test_path(path), -imports[module] / namesakes[module], -len(names_by_path[path])

    return sorted(names_by_path, key=rank)


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    if file.stem in _NAMED_AFTER_THEIR_FOLDER or file.suffix == ".go":
        return file.parent.name
    return file.stem


def _matching_lines(files: WorktreeFiles, pattern: str) -> Iterator[tuple[str, str]]:
    output = git_grep(files, pattern, ["--null", "--no-line-number"], source_globs())
    for row in output.decode(errors="replace").split("\n"):
        path, _, line = row.partition("\0")
        yield path, line[:_MAX_LINE_CHARACTERS]
