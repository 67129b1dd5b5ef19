"""Gets a model's files from the Hugging Face hub, through the hub's own cache."""

import sys
from collections.abc import Callable
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import one_line

# Picks the files to download from all the files of a model, in the order in which to download them.
ChooseFiles = Callable[[list[str]], list[str]]


def fetch_model_folder(name: str, choose_files: ChooseFiles, is_complete: Callable[[Path], bool]) -> Path | None:
    """The model's folder in the cache, downloaded first unless it is complete. None if the hub lacks needed files."""
    folder = _cached_folder(name)
    if folder and is_complete(folder):
        return folder
    _download(name, choose_files)
    folder = _cached_folder(name)
    if folder and is_complete(folder):
        return folder
    return None


def _cached_folder(name: str) -> Path | None:
    """After an interrupted download, the folder holds only some of the files."""
    import huggingface_hub

    try:
        tokenizer_file = huggingface_hub.try_to_load_from_cache(name, "tokenizer.json")
    except ValueError:
        raise PawlError(f"'{one_line(name)}' is neither a folder nor a model's name on the hub. Check it.") from None
    if not isinstance(tokenizer_file, str):
        return None
    return Path(tokenizer_file).parent


def _download(name: str, choose_files: ChooseFiles) -> None:
    import huggingface_hub

    # Files are fetched one by one from the branch. A snapshot download asks for a commit, which a mirror may not have.
    try:
        entries = huggingface_hub.list_repo_tree(name, recursive=True)
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, huggingface_hub.RepoFile)}
        chosen_files = choose_files(list(sizes))
        gigabytes = sum(sizes[file] for file in chosen_files) / 1e9
        print(f"Downloading {name} from the Hugging Face hub: {gigabytes:.2f} GB, once.", file=sys.stderr)
        for file in chosen_files:
            huggingface_hub.hf_hub_download(name, file)
    except Exception as error:  # noqa: BLE001 - the hub's client does not wrap its transport's errors.
        cause = one_line(str(error), 160)
        raise PawlError(f"Cannot download {name}: {cause} Check the name and the network, or name a folder.") from None
