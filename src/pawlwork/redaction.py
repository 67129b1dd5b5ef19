"""Keeps the secrets in Pawlwork's own environment out of journals, logs and reports."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping

_MASK = "[secret]"
SEALED_PREFIX = "[secret:"
_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|(PG)?PASSWORD|PASSWD|PASS|CREDENTIALS?|PAT|WEBHOOK)($|_)", re.I
)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9+/]{16})[\w+/=.-]{20,4000}", re.A)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SECRET_WORD = r"(?:api[_-]?key|access[_-]?key|private[_-]?key|token|secret(?:[_-]?key)?|passw(?:or)?d|credentials?)"
# In each, the first group is the secret.
_SHAPES = (
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----"
    r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z ]*PRIVATE KEY-----|[\s\w+/=]*))",
    r"://[^/\s:@]{0,200}:([^/\s@]{1,500})@",
    r"(?i)\b(?:bearer|basic)[ \t]+((?=[A-Za-z]*[\d._~+/=-]|[a-z]*(?-i:[a-z][A-Z]))[\w.~+/=-]{12,})",
    r"(?i)\b(?:authorization|cookie)[\"']?[ \t]*[:=][ \t]*[\"']?([^\n\"']{8,})",
    rf"(?i){_SECRET_WORD}[\"']?(?:=|[ \t]*[:=][ \t]*[\"'])([^\s\"'&,;]{{6,}})",
    rf"(?i){_SECRET_WORD}[\"']?[ \t]*[:=][ \t]*((?=[^\s\"']{{0,200}}\d)[^\s\"'&,;()]{{6,}})",
    r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"\b((?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{30,}|(?:github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|AIza)[\w-]{20,})",
)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """For the output of systems whose secrets Pawlwork was never told. Those are found by their shape."""
    redactor = Redactor.for_environment()
    redactor.add_secrets(filter(None, known))
    text = redactor.mask(text)
    for shape in _SHAPES:
        text = re.sub(shape, lambda match: match[0][: match.start(1) - match.start()] + _MASK + _after(match), text)
    return text


def _after(match: re.Match[str]) -> str:
    return match[0][match.end(1) - match.start() :]


def has_password(value: str) -> bool:
    return bool(_URL_PASSWORD.search(value))


def _is_distinctive(value: str) -> bool:
    """Masking a short value, a plain word, a number or a path would garble ordinary output."""
    if len(value) < 8 or re.fullmatch(r"[\d.]+", value) or value.startswith(("/", "~")):
        return False
    return len(value) >= 20 or not value.isalpha()


def find_secrets(values: Iterable[tuple[str, str]], by_shape: bool = False) -> list[str]:
    """Of pairs of name and value. `by_shape` also takes what looks like a token under any name."""
    found = []
    for name, value in values:
        if _SECRET_NAME.search(name) or (by_shape and _TOKEN.fullmatch(value)):
            found.append(value.strip())
        found += _URL_PASSWORD.findall(value)
    return list(filter(_is_distinctive, found))


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: list[str] = []
        self.add_secrets(secrets)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self.secrets = sorted({*self.secrets, *secrets}, key=len, reverse=True)

    @classmethod
    def for_environment(cls, environment: Mapping[str, str] = os.environ) -> "Redactor":
        return cls(find_secrets(environment.items()))

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, _MASK)
        return text

    def mask_stream(self, data: bytes) -> tuple[bytes, bytes]:
        """What can be written now, and an end to hold back since a secret may go on in the next chunk."""
        secrets = [os.fsencode(secret) for secret in self.secrets]
        for secret in secrets:
            data = data.replace(secret, _MASK.encode())
        cut = max(0, len(data) - max(map(len, secrets), default=0))
        return data[:cut], data[cut:]

    def narrowed_to(self, json_text: str) -> "Redactor":
        """With only the secrets that the text holds."""
        return Redactor(secret for secret in self.secrets if _as_in_json(secret) in json_text)

    def seal(self, text: str) -> str:
        """Masks in a way that `unseal` undoes, so that code which only looks like a secret survives a resume."""
        for secret in self.secrets:
            text = text.replace(secret, _placeholder(secret))
        return text

    def unseal(self, json_text: str) -> str:
        """Takes a whole JSON document whose strings were sealed."""
        if SEALED_PREFIX not in json_text:
            return json_text
        for secret in self.secrets:
            for part in filter(None, (secret, url_path(secret))):
                json_text = json_text.replace(_placeholder(part), _as_in_json(part))
        return json_text


def url_path(secret: str) -> str:
    """All after the host, or nothing if it is no address."""
    return secret.partition("://")[2].partition("/")[2]


def _placeholder(secret: str) -> str:
    """Named by a hash, so that a model which lacks a secret cannot write what unseals to it."""
    return f"{SEALED_PREFIX}{hashlib.sha256(os.fsencode(secret)).hexdigest()[:12]}]"


def _as_in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
