"""Loads a small model's tokenizer and network, from a folder or from the hub."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.models import hub
from pawlwork.models.embedding.embedder import Vectors
from pawlwork.text import one_line

_CONFIG_FILES = ("config.json", "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json")
_WEIGHT_FILES = ("onnx/model.onnx", "model.onnx", "model.safetensors")  # The first one that exists is used.

# Takes one text's token ids and token types. Returns a hidden state for each token, or a classifier's scores.
Network = Callable[[Sequence[int], Sequence[int]], Vectors]


class ModelCheckpoint:
    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def folder(self) -> Path:
        local_folder = expand_path(self._name)
        if local_folder.is_dir():
            if not _is_complete(local_folder):
                weight_files = ", ".join(_WEIGHT_FILES)
                raise PawlError(f"{local_folder} needs tokenizer.json, and one of {weight_files}. Name another.")
            return local_folder
        folder = hub.fetch_model_folder(self._name, _choose_files, _is_complete)
        if not folder:
            raise PawlError(
                f"{self._name} has no tokenizer.json with ONNX or safetensors weights. Name a model that does."
            )
        return folder

    def read_config(self, name: str) -> dict[str, Any]:
        """The contents of one of the model's JSON files. It is empty if the model has no such file."""
        file = self.folder / name
        if not file.exists():
            return {}
        return dict(json.loads(file.read_bytes()))

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self.folder / "tokenizer.json")
        # The file may turn these on, but the callers do their own truncation and need no padding.
        tokenizer.padding = None
        tokenizer.truncation = None
        return tokenizer.compile()

    @cached_property
    def network(self) -> Network:
        weights = _weight_files_in(self.folder)[0]
        if weights.suffix == ".onnx":
            return _load_onnx(weights)
        from pawlwork.models.embedding.bert import Bert

        return Bert(self._name, self.read_config("config.json"), weights)


def _weight_files_in(folder: Path) -> list[Path]:
    return [folder / name for name in _WEIGHT_FILES if (folder / name).exists()]


def _is_complete(folder: Path) -> bool:
    return (folder / "tokenizer.json").exists() and bool(_weight_files_in(folder))


def _choose_files(files: list[str]) -> list[str]:
    config_files = [name for name in _CONFIG_FILES if name in files]
    weight_files = [name for name in _WEIGHT_FILES if name in files]
    # The weights come last, so that their presence shows that the download is complete.
    return config_files + weight_files[:1]


def _load_onnx(weights: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # One text on each core is faster than one text on all cores, and needs no padding.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(os.fspath(weights), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001 - its errors have no common base class.
        raise PawlError(f"Cannot load {weights}: {one_line(str(error), 160)} Delete it, and try again.") from None
    input_names = [model_input.name for model_input in session.get_inputs()]

    def run(ids: Sequence[int], types: Sequence[int]) -> Vectors:
        available = {"input_ids": ids, "token_type_ids": types, "attention_mask": [1] * len(ids)}
        batch_of_one = {name: np.array([available[name]], np.int64) for name in input_names}
        outputs = session.run(None, batch_of_one)
        return np.asarray(outputs[0][0])

    return run
