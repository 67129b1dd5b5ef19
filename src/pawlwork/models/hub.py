"""A model's files from the Hugging Face hub, through the hub's own cache."""

import sys
from collections.abc import Callable
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import one_line


def whole_folder(name: str, choose: Callable[[list[str]], list[str]], is_whole: Callable[[Path], bool]) -> Path | None:
    """The cached copy, downloaded first unless it is whole. None if the hub's files do not make it whole."""
    if (kept := _cached_folder(name)) and is_whole(kept):
        return kept
    _download(name, choose)
    return fetched if (fetched := _cached_folder(name)) and is_whole(fetched) else None


def _cached_folder(name: str) -> Path | None:
    """Where the model's files are kept. A download that was cut short leaves only some of them there."""
    import huggingface_hub

    try:
        found = huggingface_hub.try_to_load_from_cache(name, "tokenizer.json")
    except ValueError:
        raise PawlError(f"'{one_line(name)}' is neither a folder nor a model's name on the hub. Check it.") from None
    return Path(found).parent if isinstance(found, str) else None


def _download(name: str, choose: Callable[[list[str]], list[str]]) -> None:
    """Fetches the chosen files in their order, after saying their size on standard error."""
    import huggingface_hub

    # File by file from the branch: a snapshot asks by commit, and a mirror may name one that it does not hold.
    try:
        entries = huggingface_hub.list_repo_tree(name, recursive=True)
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, huggingface_hub.RepoFile)}
        chosen = choose(list(sizes))
        gigabytes = sum(sizes[file] for file in chosen) / 1e9
        print(f"Downloading {name} from the Hugging Face hub: {gigabytes:.2f} GB, once.", file=sys.stderr)
        for file in chosen:
            huggingface_hub.hf_hub_download(name, file)
    except Exception as error:  # noqa: BLE001 - the hub's client lets its transport's errors through.
        cause = one_line(str(error), 160)
        raise PawlError(f"Cannot download {name}: {cause} Check the name and the network, or name a folder.") from None
