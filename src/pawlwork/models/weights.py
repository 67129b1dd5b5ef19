"""Gets an open model's weights from the hub, and keeps a quantised copy beside the hub's cache."""

import asyncio
import hashlib
import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils.tqdm import disable_progress_bars

from pawlwork.errors import PawlError
from pawlwork.home import path_of
from pawlwork.models.messages import OnText
from pawlwork.runs.locks import try_lock
from pawlwork.text import one_line

# Of Q4_0, Q4K, Q8_0 and Q8K, this reads prompts at least twice as fast as the others on an AVX2 processor.
QUANTISATION = "Q4K"
_FILES: dict[str, Any] = {"allow_patterns": ["*.json", "*.safetensors", "*.jinja"], "ignore_patterns": ["*/*"]}


def find_weights(name: str) -> Path | None:
    """The folder of that name, or the hub's cached copy if it is whole."""
    if (folder := path_of(name)).is_dir():
        return folder.resolve()
    try:
        folder = Path(str(huggingface_hub.snapshot_download(name, local_files_only=True, **_FILES)))
    except (OSError, ValueError):
        return None
    return folder if _is_whole(folder) else None


def _is_whole(folder: Path) -> bool:
    shards = [path.stem for path in folder.glob("*.safetensors")]
    expected = int(shards[0].rpartition("-of-")[2]) if shards and "-of-" in shards[0] else 1
    return len(shards) >= expected and all((folder / name).exists() for name in ("config.json", "tokenizer.json"))


def download_weights(name: str) -> Path:
    """Says the size, then downloads with a progress bar, both on standard error."""
    try:
        with disable_progress_bars():
            files = huggingface_hub.snapshot_download(name, dry_run=True, **_FILES)
        size = sum(file.file_size or 0 for file in files if file.will_download)
        print(f"Downloading {name} from the Hugging Face hub: {size / 1e9:.2f} GB, once.", file=sys.stderr)
        folder = Path(huggingface_hub.snapshot_download(name, **_FILES))
    except Exception as error:  # noqa: BLE001 - the hub's client lets its transport's errors through.
        raise PawlError(
            f"Cannot download {name}: {one_line(str(error), 160)} Check the name and the network."
        ) from None
    if not _is_whole(folder):
        raise PawlError(f"{name} has no safetensors weights and tokenizer.json. Name a model that does.")
    return folder


async def quantised(weights: Path, on_progress: OnText) -> list[Path]:
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in sorted(weights.glob("*.safetensors"))]
    key = hashlib.sha256(repr((str(weights), stamps, version("mistralrs"), QUANTISATION)).encode()).hexdigest()
    folder = huggingface_hub.cached_assets_path("pawlwork", "quantised", key[:16])
    on_progress("preparing the model for this machine, once; it takes a minute or two")
    while not (lock := try_lock(folder / "lock")):
        await asyncio.sleep(1)
    with lock:
        if not (folder / "ready").exists():
            for abandoned in folder.glob("draft-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            # A folder of its own, since the helper of a killed run may still be writing to the last one.
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder))
            await _quantise(weights, draft)
            draft.rename(folder / "ready")
    return sorted((folder / "ready").glob("*.uqff"))


async def _quantise(weights: Path, target: Path) -> None:
    # The engine holds the interpreter's lock while it loads, which here would block progress and Ctrl-C.
    script = (
        "import sys; from mistralrs import Runner, Which; weights, target, kind = sys.argv[1:]; "
        "Runner(Which.Plain(weights, write_uqff=target), in_situ_quant=kind, token_source='none')"
    )
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", script, weights, target / "weights.uqff", QUANTISATION),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=os.environ | {"RUST_LOG": "error", "RUST_BACKTRACE": "0"},
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        lines = output.decode(errors="replace").strip().splitlines() or ["it was killed, perhaps out of memory"]
        raise PawlError(f"Cannot load the model in {weights}: {one_line(lines[-1], 200)}. Try a smaller one.")
