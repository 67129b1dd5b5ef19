"""BERT's forward pass in NumPy, for a model that has no ONNX file. With it, users do not need PyTorch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from pawlwork.errors import PawlError
from pawlwork.models.embedding.embedder import Vectors


class Bert:
    def __init__(self, name: str, config: Mapping[str, Any], weights: Path) -> None:
        if config.get("model_type") != "bert" or config.get("hidden_act") != "gelu":
            raise PawlError(
                f"{name} has no ONNX file and is not a plain BERT model. Export it, or serve it at an address."
            )
        self._config = config
        self._weights: dict[str, Vectors] = {}
        for key, tensor in load_file(weights).items():
            self._weights[key.removeprefix("bert.")] = np.asarray(tensor, np.float32)

    def __call__(self, ids: Sequence[int], types: Sequence[int]) -> Vectors:
        words = self._look_up("word", ids)
        token_types = self._look_up("token_type", types)
        positions = self._look_up("position", range(len(ids)))
        states = self._layer_norm("embeddings", words + token_types + positions)
        for number in range(self._config["num_hidden_layers"]):
            states = self._encoder_layer(f"encoder.layer.{number}", states)
        if "classifier.weight" in self._weights:
            pooled = np.tanh(self._linear("pooler.dense", states[0]))
            return self._linear("classifier", pooled)
        return states

    def _look_up(self, table: str, rows: Sequence[int]) -> Vectors:
        return self._weights[f"embeddings.{table}_embeddings.weight"][list(rows)]

    def _encoder_layer(self, layer: str, states: Vectors) -> Vectors:
        attention = self._self_attention(f"{layer}.attention.self", states)
        attention = self._linear(f"{layer}.attention.output.dense", attention)
        states = self._layer_norm(f"{layer}.attention.output", states + attention)
        intermediate = _gelu(self._linear(f"{layer}.intermediate.dense", states))
        output = self._linear(f"{layer}.output.dense", intermediate)
        return self._layer_norm(f"{layer}.output", states + output)

    def _self_attention(self, name: str, states: Vectors) -> Vectors:
        query = self._split_heads(self._linear(f"{name}.query", states))
        key = self._split_heads(self._linear(f"{name}.key", states))
        value = self._split_heads(self._linear(f"{name}.value", states))
        scores = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attended: Vectors = weights @ value / weights.sum(axis=-1, keepdims=True)
        return attended.swapaxes(0, 1).reshape(states.shape)

    def _split_heads(self, states: Vectors) -> Vectors:
        """Reshape (tokens, features) into (heads, tokens, features per head)."""
        return states.reshape(len(states), self._config["num_attention_heads"], -1).swapaxes(0, 1)

    def _linear(self, name: str, states: Vectors) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _layer_norm(self, name: str, states: Vectors) -> Vectors:
        centred = states - states.mean(axis=-1, keepdims=True)
        variance = (centred**2).mean(axis=-1, keepdims=True)
        scaled: Vectors = centred / np.sqrt(variance + self._config["layer_norm_eps"])
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Vectors) -> Vectors:
    """The tanh approximation, because NumPy has no erf. Its error is below 0.001."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
