"""Turns a plain-text reply into tool calls. A reply holds whole files, search-and-replace blocks, or requests."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pawlwork.editor.text_mode.python_splice import defined_names
from pawlwork.editor.text_mode.rewrites import apply_rewrite
from pawlwork.errors import ToolError
from pawlwork.models.messages import ToolCall

_FENCE = re.compile(r"(?P<ticks>`{3,})\s*(?P<info>.*)")
_SEARCH_REPLACE = re.compile(r"^<{5,} ?SEARCH[ \t]*\n(.*?)^={5,}[ \t]*\n(.*?)^>{5,} ?REPLACE[ \t]*$", re.S | re.M)
_REQUEST = re.compile(r"^(READ|GIVE UP):[ \t]*(\S.*)$", re.M)
_FILE_NAME = re.compile(r"[\w./@+-]*\w\.\w+|[\w.@+-]*/[\w./@+-]+|\.\w+|Makefile|Dockerfile")
_FILE_LABEL = re.compile(r"(?i)^(file(name)?|path):")
_DEFINITION = re.compile(r"^(async |export |pub |public )*(def|class|function|func|fn) ", re.M)
_PATH_IS_MISSING = "Put the file's path on the line before the block."
_NON_CODE_LANGUAGES = {"bash", "sh", "shell", "console", "text", "output", "diff"}
_EXTENSIONS = {"python": "py", "javascript": "js", "typescript": "ts", "rust": "rs", "markdown": "md", "ruby": "rb"}
_SHARED_DEFINITION_WEIGHT = 5  # A shared definition says as much about a block's file as this many shared lines.

# Returns a file's current text, or None if there is no such file.
ReadText = Callable[[str], str | None]


@dataclass(frozen=True)
class _Block:
    label: str  # The line above the block.
    info: str  # The text after the opening fence.
    body: str


def parse_edits(text: str, shown: Sequence[str], read: ReadText) -> list[ToolCall]:
    """`shown` are the files that the model was given. A block without a path is meant for one of them."""
    blocks, prose = _split_blocks_from_prose(text.replace("\r\n", "\n"))
    calls = _parse_requests(prose)
    new_texts: dict[str, str] = {}
    path = None  # The previous block's file.
    for block in blocks + _unfenced_replacements(prose):
        replacements = _SEARCH_REPLACE.findall(block.body)
        if replacements:
            first_search_text = replacements[0][0]
            path = _named_path(block, shown) or _path_containing(first_search_text, shown, read) or path
            path = path or _only_path(shown)
            calls += [_replacement_call(path, old, new, read) for old, new in replacements]
            continue
        if "<<<<<" in block.body and "SEARCH" in block.body:
            raise ToolError("A SEARCH block is not complete. It needs the lines ======= and >>>>>>> REPLACE.")
        named_path = _named_path(block, shown)
        path = named_path or _most_similar_path(block, shown, read)
        if path:
            current = new_texts.get(path) or read(path)
            new_texts[path] = apply_rewrite(path, current, block.body, is_named=bool(named_path))

    if not new_texts and not calls and any(_DEFINITION.search(block.body) for block in blocks):
        raise ToolError(_PATH_IS_MISSING)
    if new_texts and not calls and _changes_nothing(new_texts, read):
        raise ToolError("That is the same code as before, and it is wrong. Change the faulty line.")
    return calls + [_write_call(path, new_text) for path, new_text in new_texts.items()]


def _split_blocks_from_prose(text: str) -> tuple[list[_Block], str]:
    """In the returned prose, each code block is reduced to a line of three backticks."""
    blocks = []
    prose_lines = [""]
    label = ""
    lines = iter(text.split("\n"))
    for line in lines:
        fence = _FENCE.fullmatch(line.strip())
        if fence:
            blocks.append(_Block(label, fence["info"], _read_block_body(lines, len(fence["ticks"]))))
            line = "```"
        prose_lines.append(line)
        if line.strip():
            label = line
    return blocks, "\n".join(prose_lines)


def _read_block_body(lines: Iterator[str], fence_length: int) -> str:
    """Consume the lines up to and including the closing fence."""
    body_lines: list[str] = []
    depth = 1
    for line in lines:
        # Models nest fences of the same length. An inner fence that names a language opens a nested block.
        fence = _FENCE.fullmatch(line.rstrip())
        if fence and len(fence["ticks"]) >= fence_length:
            depth += 1 if fence["info"] else -1
        if depth == 0:
            return "".join(body_lines)
        body_lines.append(f"{line}\n")
    raise ToolError("The code block has no end, so nothing was changed. Send a smaller change.")


def _unfenced_replacements(prose: str) -> list[_Block]:
    blocks = []
    for match in _SEARCH_REPLACE.finditer(prose):
        line_above = prose[: match.start()].rstrip().rpartition("\n")[2]
        blocks.append(_Block(line_above, "", match[0]))
    return blocks


def _parse_requests(prose: str) -> list[ToolCall]:
    calls = []
    for keyword, value in _REQUEST.findall(prose):
        if keyword == "READ":
            calls.append(ToolCall.from_arguments("read_file", {"path": value.strip("`'\" ")}))
        else:
            calls.append(ToolCall.from_arguments("give_up", {"reason": value}))
    return calls


def _named_path(block: _Block, shown: Sequence[str]) -> str | None:
    """The path that the model wrote above the block, after its fence, or in its first line."""
    info_after_language = block.info.replace(":", " ").partition(" ")[2]
    labels = [block.label, info_after_language, block.info]
    first_line = block.body.partition("\n")[0]
    if first_line.startswith(("# ", "// ")) or "SEARCH" in block.body:
        labels.append(first_line)
    for label in labels:
        name = _FILE_LABEL.sub("", label.strip("#/*`: ")).strip("*`'\": ")
        for path in shown:
            if path == name or path.endswith(f"/{name}"):
                return path
        if _FILE_NAME.fullmatch(name):
            return name
    return None


def _path_containing(search_text: str, shown: Sequence[str], read: ReadText) -> str | None:
    for path in shown:
        if search_text.strip() in (read(path) or ""):
            return path
    return None


def _only_path(shown: Sequence[str]) -> str:
    if len(shown) != 1:
        raise ToolError(_PATH_IS_MISSING)
    return shown[0]


def _most_similar_path(block: _Block, shown: Sequence[str], read: ReadText) -> str | None:
    """The shown file that shares most lines and definitions with the block. A usage example shares none."""
    block_lines = _distinctive_lines(block.body)
    block_names = defined_names(block.body)
    best_path = None
    best_score = 0
    for path in shown:
        if not _language_fits(block.info.lower(), path):
            continue
        current = read(path) or ""
        shared_lines = block_lines & _distinctive_lines(current)
        shared_names = block_names & defined_names(current)
        score = len(shared_lines) + _SHARED_DEFINITION_WEIGHT * len(shared_names)
        if score > best_score:
            best_path = path
            best_score = score
    return best_path


def _language_fits(language: str, path: str) -> bool:
    """A language that is not listed fits every file."""
    if language not in _NON_CODE_LANGUAGES and language not in _EXTENSIONS:
        return True
    extension = path.rpartition(".")[2]
    return _EXTENSIONS.get(language, language) in extension


def _distinctive_lines(text: str) -> set[str]:
    """Short lines, such as `}` and `return`, occur in every file."""
    return {line.strip() for line in text.split("\n") if len(line.strip()) > 8}


def _changes_nothing(new_texts: dict[str, str], read: ReadText) -> bool:
    return all(text.strip() == (read(path) or "").strip() for path, text in new_texts.items())


def _replacement_call(path: str, old: str, new: str, read: ReadText) -> ToolCall:
    if not old.strip():
        if (read(path) or "").strip():
            raise ToolError(f"SEARCH is empty, so nothing was changed. Give the lines of {path} to replace.")
        return _write_call(path, new)
    if new:  # The final newlines are dropped, because the last line of the file may not have one.
        old = old[:-1]
        new = new[:-1]
    return ToolCall.from_arguments("edit_file", {"path": path, "old": old, "new": new})


def _write_call(path: str, content: str) -> ToolCall:
    return ToolCall.from_arguments("write_file", {"path": path, "content": content})
