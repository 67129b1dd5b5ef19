"""The files of a folder, each ready to be read."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from pawlwork.knowledge.ingest.readers.formats import READERS, UnreadableInput
from pawlwork.knowledge.ingest.readers.records import RECORD_READERS
from pawlwork.text import replace_surrogates

MAX_INPUT_BYTES = 500_000_000
_NOT_DOCUMENTS = {"node_modules", "__pycache__", "site-packages", "venv", "pnpm-lock.yaml"}


class LoadedInput(NamedTuple):
    data: bytes
    suffix: str  # That of its kind.


class IndexInput(NamedTuple):
    origin: str  # An absolute path, or an address.
    name: str  # The id of its document, unless another has that.
    load: Callable[[], LoadedInput | None]  # None if it is gone.
    url: str = ""


def address_of(link: str, page: str) -> str:
    """Empty if the link is malformed, as is a template's `https://[your-site]/`."""
    try:
        return urljoin(page, link)
    except ValueError:
        return ""


def is_excluded(name: str, globs: Sequence[str]) -> bool:
    """A glob fits a path, its last part, or a folder above it, at any depth."""
    plain = [glob.removeprefix("./").removeprefix("**/").rstrip("/") for glob in globs]
    return any(fnmatch(f"/{name}/", f"*/{glob}/*") for glob in plain)


def files_in(
    path: Path, exclude: Sequence[str], ignored: Collection[Path], on_skip: Callable[[Path], None]
) -> Iterator[IndexInput]:
    """Hidden files are passed over, and so are links that lead out of the folder: either may hold secrets."""
    if not path.is_dir():
        yield _input(path, path.name)
        return
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unlisted.append):
        folders[:] = sorted(filter(is_ordinary, folders))
        # Not entered, and so told of.
        shut = [name for name in folders if Path(folder, name).is_symlink() or Path(folder, name) in ignored]
        folders[:] = [name for name in folders if name not in shut]
        for file in (Path(folder, name) for name in sorted(filter(is_ordinary, names + shut))):
            if is_excluded(str(file.relative_to(path)), exclude):
                continue
            is_known = file.suffix.lower() in READERS or file.suffix.lower() in RECORD_READERS
            if is_known and file not in ignored and file.is_file() and _leads_to_a_document(file, path, ignored):
                yield _input(file, str(file.relative_to(path.parent)))
            else:
                on_skip(file)
    yield from (_input(Path(error.filename), "") for error in unlisted)


def _leads_to_a_document(file: Path, folder: Path, ignored: Collection[Path]) -> bool:
    """A link is no way around the rules."""
    if not file.is_symlink():
        return True
    target = file.resolve()
    if not target.is_relative_to(folder) or any(path in ignored for path in (target, *target.parents)):
        return False
    return all(map(is_ordinary, target.relative_to(folder).parts))


def is_ordinary(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _NOT_DOCUMENTS and not name.endswith(".min.js")


def _input(file: Path, name: str) -> IndexInput:
    return IndexInput(replace_surrogates(str(file)), replace_surrogates(name), partial(load_file, file))


def load_file(file: Path) -> LoadedInput:
    try:
        with file.open("rb") as stream:
            is_too_large = os.fstat(stream.fileno()).st_size > MAX_INPUT_BYTES
            data = b"" if is_too_large else stream.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise UnreadableInput(f"cannot be read ({error.strerror})") from None
    if is_too_large or len(data) > MAX_INPUT_BYTES:
        raise UnreadableInput(f"is over the limit of {MAX_INPUT_BYTES // 10**6} MB. Split it")
    return LoadedInput(data, file.suffix.lower())
