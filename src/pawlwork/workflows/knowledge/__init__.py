"""The parts of indexing that need git or a language model, which `pawlwork.knowledge` does without.

Start with `index_builder.py`, which gives the indexer the rest. `setup_steps.py` is `pawl kb init`.
"""
