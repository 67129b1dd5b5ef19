"""Runs the static, wire and test checks on SDKs, in the sandbox and without a model. Read `checker.py` first."""
