"""Embedders, which turn text into vectors, and rerankers, which score a passage against a question.

Read `embedder.py` for the interface. `factory.py` opens an embedder by name.
"""
