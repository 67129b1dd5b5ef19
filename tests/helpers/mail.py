"""The SDKs of mail.toml, which have no drivers."""

import tomllib
from pathlib import Path

FILES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def mail_files(language):
    return {path: text for path, text in FILES.items() if path.startswith((language, "openapi"))}
