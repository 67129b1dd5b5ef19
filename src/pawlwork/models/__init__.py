"""Language models and embedders. No other package imports a model library.

Read `model.py` for the interface and `messages.py` for what passes through it. `factory.py` opens a model by name,
as a `RemoteModel` (`remote.py`, which calls through `connection.py`) or an `EmbeddedModel` (`embedded.py`).
"""
