"""A real embedding model of a few hundred bytes, in ONNX. Each of its dimensions counts the words of one topic."""

import json

import numpy as np

TOPICS = ["", "pump", "noise db", "rinse filter", "refunds refunded money", "lights"]  # The first is any other word.
_FLOAT, _INT64 = 1, 7


def tokenizer_file():
    vocabulary = {word: row for row, topic in enumerate(TOPICS) for word in topic.split()} | {"[UNK]": 0}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    return json.dumps({"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}, "model": model})


def model_file():
    """The numbers are those of the fields in onnx.proto."""
    size = len(TOPICS)
    rows = np.diag([0.01] + [1] * (size - 1)).astype("<f4")
    table = _message((1, size), (1, size), (2, _FLOAT), (8, b"table"), (9, rows.tobytes()))
    lookup = _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))
    inputs = [(11, _tensor(name, _INT64)) for name in (b"input_ids", b"attention_mask")]
    graph = _message((1, lookup), (2, b"topics"), (5, table), *inputs, (12, _tensor(b"states", _FLOAT)))
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


def _tensor(name, element_type):
    return _message((1, name), (2, _message((1, _message((1, element_type))))))


def _message(*fields):
    """Encode pairs of a field's number and an integer or bytes, as protobuf does."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            encoded += _varint(number << 3 | 2) + _varint(len(value)) + value
    return encoded


def _varint(number):
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + _varint(number >> 7)
