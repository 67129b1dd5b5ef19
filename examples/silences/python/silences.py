"""A client of Alertmanager's silences. A silence is a dict, with the API's own names."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Client:
    base_url: str

    def get_silences(self, matchers: Sequence[str] = ()) -> list[dict]:
        return self._send("GET", "/silences?" + urlencode({"filter": matchers}, doseq=True))

    def post_silences(self, silence: dict) -> str:
        """Makes it, or with an `id` changes it. Returns its id."""
        return self._send("POST", "/silences", json.dumps(silence).encode())["silenceID"]

    def get_silence(self, silence_id: str) -> dict:
        return self._send("GET", "/silence/" + quote(silence_id, safe=""))

    def delete_silence(self, silence_id: str) -> None:
        self._send("DELETE", "/silence/" + quote(silence_id, safe=""))

    def _send(self, method: str, target: str, data: bytes | None = None) -> Any:
        request = Request(self.base_url + target, data, {"Content-Type": "application/json"}, method=method)
        try:
            with urlopen(request, timeout=30) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            raise ApiError(error.code, error.read().decode()) from None
