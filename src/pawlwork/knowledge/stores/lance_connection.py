"""Reaches LanceDB in a folder or a bucket, and says in one line why it could not."""

import os
import re
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.text import one_line

os.environ.setdefault("LANCEDB_LOG", "off")  # Its logger writes to the terminal, and is set up on import.

import lancedb
from lancedb.index import FTS, BTree, IvfSq, LabelList
from lancedb.query import MatchQuery

__all__ = ["FTS", "VERSION", "BTree", "IvfSq", "LabelList", "MatchQuery", "connect", "explained"]

VERSION: str = lancedb.__version__
# By default it tries a dead endpoint for minutes.
_PATIENCE = {"client_max_retries": "3", "client_retry_timeout": "30", "connect_timeout": "5s"}
_KEYS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and their rights to the bucket."
_CAUSES = {
    r"NoSuchBucket": "its bucket does not exist. Make the bucket, or correct the address.",
    r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|AccessDenied|40[13] (Unauth|Forbid)": (
        f"the server refused the keys. {_KEYS}"
    ),
    r"AWS credentials|CredentialsNotLoaded": f"no keys were found. {_KEYS}",
    r"AuthorizationHeaderMalformed|Redirect|redirect without": "its bucket is in another region. Set AWS_REGION.",
    r"error sending request|timed out|kind: (Connect|Timeout)": (
        "the server cannot be reached. Check AWS_ENDPOINT_URL, the network and the server's certificate."
    ),
}


def connect(uri: str) -> "lancedb.DBConnection":
    return lancedb.connect(uri, storage_options=_bucket_options() if uri.startswith("s3://") else None)


def _bucket_options() -> dict[str, str]:
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION")
    options = {name.lower(): value.strip() for name in names if (value := os.environ.get(name))}
    if ("aws_access_key_id" in options) != ("aws_secret_access_key" in options):
        raise PawlError("Only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both.")
    if endpoint := os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT"):
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise PawlError("AWS_ENDPOINT_URL is not a server's address. Give one like https://s3.example.com.")
        options = {"aws_region": "us-east-1", "aws_endpoint": endpoint.rstrip("/")} | options
    return options | _PATIENCE | {"allow_http": str(urlsplit(endpoint or "").scheme == "http").lower()}


def explained(error: Exception, location: str) -> PawlError:
    text = str(error)
    causes = _CAUSES.items() if location.startswith("s3://") else ()
    if not (cause := next((cause for sign, cause in causes if re.search(sign, text)), None)):
        detail = re.sub(r",? (location: )?\S+\.rs:\d+:\d+", "", text)  # Places in the library's source.
        cause = f"{one_line(redact(detail), 200).rstrip('.')}. Mend that, or run `pawl kb init template`."
    return PawlError(f"The index at {location} cannot be used: {cause}")
