"""The SDK workflow: it delivers an API operation in every language, with its docs.

It is the delivery loop with more checks. Read `phases.py` first, and then `language_phases.py` for the child runs.

The subpackages never use a model. Each imports only those before it: `openapi`, `problems`, `wire`, `project`,
`builtin_driver`, `docs` and `checks`. `diff` compares two descriptions, and `update` finds what that means for an SDK.
"""
