"""Lists the files of a folder as inputs, which are loaded only when they are needed."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.formats import has_reader
from pawlwork.text import replace_surrogates

MAX_INPUT_BYTES = 500_000_000
_NEVER_DOCUMENTS = {"node_modules", "__pycache__", "site-packages", "venv", "pnpm-lock.yaml", "__MACOSX"}


class LoadedInput(NamedTuple):
    data: bytes
    suffix: str  # It chooses the reader.
    url: str = ""  # Where a page was found, after any redirects.


class IndexInput(NamedTuple):
    """A file or a web page to index."""

    origin: str  # An absolute path, or for a web page what `SiteReader` makes of its URL.
    name: str  # The id of its document, unless another file has taken that.
    load: Callable[[], LoadedInput | None]  # It returns None if the page is gone.
    url: str = ""
    is_only_linked: bool = False  # A crawl found it, and nobody named it.

    @property
    def location(self) -> str:
        """The URL or the path, as messages name it."""
        return self.url or self.origin


def list_files(
    path: Path, exclude: Sequence[str], ignored: Collection[Path], on_skip: Callable[[Path], None]
) -> Iterator[IndexInput]:
    """Hidden files and links that lead out of the folder are left out, since either may hold secrets."""
    if not path.is_dir():
        yield _file_input(path, path.name)
        return

    listing_errors: list[OSError] = []
    for folder, subfolder_names, file_names in os.walk(path, onerror=listing_errors.append):
        # Linked and ignored folders are not entered. They are handled like files, so that they are reported as skipped.
        names = list(file_names)
        to_enter = []
        for name in sorted(subfolder_names):
            subfolder = Path(folder, name)
            if not may_hold_documents(name):
                continue
            if subfolder.is_symlink() or subfolder in ignored:
                names.append(name)
            else:
                to_enter.append(name)
        subfolder_names[:] = to_enter

        for name in sorted(names):
            file = Path(folder, name)
            if not may_hold_documents(name) or is_excluded(str(file.relative_to(path)), exclude):
                continue
            if _is_indexable(file, path, ignored):
                yield _file_input(file, str(file.relative_to(path.parent)))
            else:
                on_skip(file)

    # Loading a folder that could not be listed fails too, which reports it as a problem.
    for error in listing_errors:
        yield _file_input(Path(error.filename), "")


def _is_indexable(file: Path, folder: Path, ignored: Collection[Path]) -> bool:
    if not has_reader(file.suffix.lower()) or file in ignored or not file.is_file():
        return False
    if not file.is_symlink():
        return True
    # A link must not be a way around the rules, so its target has to meet them too.
    target = file.resolve()
    if not target.is_relative_to(folder) or any(path in ignored for path in (target, *target.parents)):
        return False
    return all(may_hold_documents(name) for name in target.relative_to(folder).parts)


def title_from_name(name: str) -> str:
    """Notion ends each name with the page's id."""
    return re.sub(r" [0-9a-f]{32}$", "", Path(name).stem)


def may_hold_documents(name: str) -> bool:
    """Return False for the name of a hidden, temporary, vendored or minified file or folder."""
    return not name.startswith((".", "~$")) and name not in _NEVER_DOCUMENTS and not name.endswith(".min.js")


def is_excluded(relative_path: str, globs: Sequence[str]) -> bool:
    """A glob may match the whole path, its last part, or a folder in it, at any depth."""
    for glob in globs:
        bare_glob = glob.removeprefix("./").removeprefix("**/").rstrip("/")
        if fnmatch(f"/{relative_path}/", f"*/{bare_glob}/*"):
            return True
    return False


def resolve_url(link: str, page_url: str) -> str:
    """Return "" if the link is malformed, as a template's `https://[your-site]/` is."""
    try:
        return urljoin(page_url, link)
    except ValueError:
        return ""


def load_file(file: Path) -> LoadedInput:
    too_large = UnreadableInput(f"is over the limit of {MAX_INPUT_BYTES // 10**6} MB. Split it")
    try:
        with file.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_INPUT_BYTES:
                raise too_large
            data = stream.read(MAX_INPUT_BYTES + 1)  # A pipe or a device reports no size.
    except OSError as error:
        raise UnreadableInput(f"cannot be read ({error.strerror})") from None
    if len(data) > MAX_INPUT_BYTES:
        raise too_large
    return LoadedInput(data, file.suffix.lower())


def _file_input(file: Path, name: str) -> IndexInput:
    return IndexInput(replace_surrogates(str(file)), replace_surrogates(name), partial(load_file, file))
