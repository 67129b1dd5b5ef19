"""One module for each command, with its flags and its handler. Read `status.py` or `approve.py` first.

Every module here defines `COMMAND`, and the parser finds it. A package is a group of commands, such as `pawl kb`.
A module whose name starts with an underscore holds what the commands of a group share.

The parser imports all of these modules on every start. So a module imports only the standard library and light
modules at its top, and a handler imports asyncio, pydantic and whatever needs them inside the function.
"""
