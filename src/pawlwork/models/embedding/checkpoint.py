"""A small model's files, from a folder or from the hub, and the network that they hold."""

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

_DESCRIPTIONS = ["config.json", "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json"]
_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")  # The first that is there is used.

Network = Callable[[Sequence[int], Sequence[int]], Vectors]


class ModelCheckpoint:
    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def folder(self) -> Path:
        if (folder := expand_path(self._name)).is_dir():
            if not _is_whole(folder):
                raise PawlError(f"{folder} needs tokenizer.json, and one of {', '.join(_WEIGHTS)}. Name another.")
            return folder
        if whole := hub.whole_folder(self._name, _needed, _is_whole):
            return whole
        raise PawlError(f"{self._name} has no tokenizer.json with ONNX or safetensors weights. Name a model that does.")

    def settings(self, name: str) -> dict[str, Any]:
        return dict(json.loads(file.read_bytes())) if (file := self.folder / name).exists() else {}

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self.folder / "tokenizer.json")
        tokenizer.padding = tokenizer.truncation = None  # The file may bring settings of its own.
        return tokenizer.compile()

    @cached_property
    def network(self) -> Network:
        """From one text's token ids and types to a state for each token, or to a classifier's score."""
        weights = next(file for name in _WEIGHTS if (file := self.folder / name).exists())
        if weights.suffix == ".onnx":
            return _onnx(weights)
        from pawlwork.models.embedding.bert import Bert

        return Bert(self._name, self.settings("config.json"), weights)


def _is_whole(folder: Path) -> bool:
    return (folder / "tokenizer.json").exists() and any((folder / name).exists() for name in _WEIGHTS)


def _needed(files: list[str]) -> list[str]:
    # The weights come last, so that they mark a download that is whole.
    return [each for each in _DESCRIPTIONS if each in files] + [each for each in _WEIGHTS if each in files][:1]


def _onnx(weights: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Whole texts side by side are quicker than one text on all cores, and need no padding.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(os.fspath(weights), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001 - its errors have no common base.
        raise PawlError(f"Cannot load {weights}: {one_line(str(error), 160)} Delete it, and try again.") from None
    wanted = [each.name for each in session.get_inputs()]

    def run(ids: Sequence[int], types: Sequence[int]) -> Vectors:
        inputs = {"input_ids": ids, "token_type_ids": types, "attention_mask": [1] * len(ids)}
        return np.asarray(session.run(None, {name: np.array([inputs[name]], np.int64) for name in wanted})[0][0])

    return run
