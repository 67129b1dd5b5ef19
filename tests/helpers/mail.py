"""The SDKs of mail.toml, which have no drivers."""

import tomllib
from pathlib import Path

FILES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
WITHOUT_A_DRIVER = """[sdk]
description = "openapi.yaml"

[sdk.languages.python]
path = "python"
setup = ""
lint = ""
docs = ""
test = "true"
builtin_driver = 'PYTHONPATH=. python3 -S "{cache}/pawl_driver.py"'
"""


def mail_files(language):
    return {path: text for path, text in FILES.items() if path.startswith((language, "openapi"))}
