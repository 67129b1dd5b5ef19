"""BERT's forward pass in NumPy, for a model that comes without an ONNX file. It spares users PyTorch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from pawlwork.errors import PawlError
from pawlwork.models.embedding.embedder import Vectors


class Bert:
    def __init__(self, name: str, config: Mapping[str, Any], weights: Path) -> None:
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise PawlError(
                f"{name} has no ONNX file and is no plain BERT model. Export it, or serve it at an address."
            )
        self._config = config
        self._weights = {
            key.removeprefix("bert."): np.asarray(value, np.float32) for key, value in load_file(weights).items()
        }

    def __call__(self, ids: Sequence[int], types: Sequence[int]) -> Vectors:
        tables = {"word": list(ids), "token_type": list(types), "position": list(range(len(ids)))}
        embedded = [self._weights[f"embeddings.{name}_embeddings.weight"][rows] for name, rows in tables.items()]
        states = self._norm("embeddings", np.sum(embedded, axis=0))
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states)
        if "classifier.weight" in self._weights:
            return self._linear("classifier", np.tanh(self._linear("pooler.dense", states[0])))
        return states

    def _layer(self, layer: str, states: Vectors) -> Vectors:
        attended = self._linear(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
        states = self._norm(f"{layer}.attention.output", states + attended)
        widened = _gelu(self._linear(f"{layer}.intermediate.dense", states))
        return self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", widened))

    def _attend(self, name: str, states: Vectors) -> Vectors:
        shape = len(states), self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(shape).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Vectors = shares @ value / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _linear(self, name: str, states: Vectors) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, states: Vectors) -> Vectors:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled: Vectors = centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Vectors) -> Vectors:
    """By tanh, since NumPy has no erf. It is off by less than 0.001."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
