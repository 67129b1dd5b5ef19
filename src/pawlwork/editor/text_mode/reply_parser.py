"""Reads the edits in a plain-text reply: whole files, and search-and-replace blocks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pawlwork.editor.text_mode.python_splice import defined_names
from pawlwork.editor.text_mode.rewrites import rewritten
from pawlwork.errors import ToolError
from pawlwork.models.messages import ToolCall

_FENCE = re.compile(r"(`{3,})\s*(.*)")
_SEARCH_REPLACE = re.compile(r"^<{5,} ?SEARCH[ \t]*\n(.*?)^={5,}[ \t]*\n(.*?)^>{5,} ?REPLACE[ \t]*$", re.S | re.M)
_REQUEST = re.compile(r"^(READ|GIVE UP):[ \t]*(\S.*)$", re.M)
_FILE_NAME = re.compile(r"[\w./@+-]*\w\.\w+|[\w.@+-]*/[\w./@+-]+|\.\w+|Makefile|Dockerfile")
_NOT_CODE = {"bash", "sh", "shell", "console", "text", "output", "diff"}
_EXTENSIONS = {"python": "py", "javascript": "js", "typescript": "ts", "rust": "rs", "markdown": "md", "ruby": "rb"}

# A file's present text, or None if there is no such file.
ReadText = Callable[[str], str | None]


@dataclass(frozen=True)
class _Block:
    label: str  # The line above it.
    info: str
    body: str


def parse_edits(text: str, shown: Sequence[str], read: ReadText) -> list[ToolCall]:
    """`shown` are the files that the model was given: a block without a name is meant for one of them."""
    blocks, prose = _split(text.replace("\r\n", "\n"))
    calls = [
        ToolCall.from_arguments("read_file", {"path": value.strip("`'\" ")})
        if kind == "READ"
        else ToolCall.from_arguments("give_up", {"reason": value})
        for kind, value in _REQUEST.findall(prose)
    ]
    blocks += [
        _Block(prose[: m.start()].rstrip().rpartition("\n")[2], "", m[0]) for m in _SEARCH_REPLACE.finditer(prose)
    ]
    files: dict[str, str] = {}
    path = None
    for block in blocks:
        if replacements := _SEARCH_REPLACE.findall(block.body):
            holders = [each for each in shown if replacements[0][0].strip() in (read(each) or "")]
            path = _named_path(block, shown) or next(iter(holders), None) or path or _only(shown)
            calls += [_replacement(path, old, new) for old, new in replacements]
        elif "<<<<<" in block.body and "SEARCH" in block.body:
            raise ToolError("A SEARCH block is not complete. It needs the lines ======= and >>>>>>> REPLACE.")
        elif path := (named := _named_path(block, shown)) or _implied_path(block, shown, read):
            files[path] = rewritten(path, files.get(path) or read(path), block.body, is_named=bool(named))
    if files and not calls and all(text.strip() == (read(path) or "").strip() for path, text in files.items()):
        raise ToolError("That is the same code as before, and it is wrong. Change the faulty line.")
    return calls + [
        ToolCall.from_arguments("write_file", {"path": path, "content": text}) for path, text in files.items()
    ]


def _split(text: str) -> tuple[list[_Block], str]:
    blocks, prose = [], [""]
    lines = iter(text.split("\n"))
    for line in lines:
        if not (opening := _FENCE.fullmatch(line.strip())):
            prose.append(line)
            continue
        body, depth = [], 1
        for inner in lines:
            # Models nest fences of one length. An inner one that names a language opens a block.
            if (fence := _FENCE.fullmatch(inner.rstrip())) and len(fence[1]) >= len(opening[1]):
                depth += 1 if fence[2] else -1
            if depth == 0:
                break
            body.append(inner)
        else:
            raise ToolError("The code block has no end, so nothing was changed. Send a smaller change.")
        label = next((above for above in reversed(prose) if above.strip()), "")
        blocks.append(_Block(label, opening[2], "".join(f"{each}\n" for each in body)))
        prose.append("```")
    return blocks, "\n".join(prose)


def _named_path(block: _Block, shown: Sequence[str]) -> str | None:
    first_line = block.body.partition("\n")[0]
    labels = [block.label, block.info.replace(":", " ").partition(" ")[2], block.info]
    labels += [first_line] if re.match(r"(#|//) ", first_line) or "SEARCH" in block.body else []
    for label in labels:
        name = re.sub(r"(?i)^(file(name)?|path):", "", label.strip("#/*`: ")).strip("*`'\": ")
        known = [path for path in shown if path == name or path.endswith(f"/{name}")]
        if known or _FILE_NAME.fullmatch(name):
            return next(iter(known), name)
    return None


def _implied_path(block: _Block, shown: Sequence[str], read: ReadText) -> str | None:
    """The shown file that the block shares most lines or definitions with. An example of use shares none."""
    language = block.info.lower()
    lines, names = _telling_lines(block.body), defined_names(block.body)

    def likeness(path: str) -> int:
        current, extension = read(path) or "", path.rpartition(".")[2]
        if (language in _NOT_CODE or language in _EXTENSIONS) and _EXTENSIONS.get(language, language) not in extension:
            return 0
        return len(lines & _telling_lines(current)) + 5 * len(names & defined_names(current))

    best = max(shown, key=likeness, default=None)
    return best if best and likeness(best) else None


def _telling_lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n") if len(line.strip()) > 8}


def _only(shown: Sequence[str]) -> str:
    if len(shown) != 1:
        raise ToolError("Put the file's path on the line before the block.")
    return shown[0]


def _replacement(path: str, old: str, new: str) -> ToolCall:
    if not old.strip():
        return ToolCall.from_arguments("write_file", {"path": path, "content": new})
    if new:  # The last line of a file may have no end.
        old, new = old[:-1], new[:-1]
    return ToolCall.from_arguments("edit_file", {"path": path, "old": old, "new": new})
