"""Connects to LanceDB in a folder or a bucket, and classifies its errors.

LanceDB raises built-in exceptions that carry nothing but a message. This is the only module that reads those messages.
"""

import os
import re

from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.text import one_line

os.environ.setdefault("LANCEDB_LOG", "off")  # Its logger writes to the terminal, and is set up on import.

import lancedb
from lancedb.index import FTS, BTree, IvfSq, LabelList
from lancedb.query import MatchQuery

# Other modules import LanceDB's names from here, so that the logger is always turned off first.
__all__ = ["FTS", "BTree", "IvfSq", "LabelList", "MatchQuery"]

LANCE_VERSION: str = lancedb.__version__
LANCE_ERRORS = (RuntimeError, ValueError, OSError)

# By default, LanceDB keeps trying a dead endpoint for minutes.
_TIMEOUT_OPTIONS = {"client_max_retries": "3", "client_retry_timeout": "30", "connect_timeout": "5s"}
_AWS_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION")
_COMMIT_CONFLICT = re.compile(r"(?i)commit conflict|concurrent (writer|transaction)|incompatible transaction")
_CHANGED_MEANWHILE = re.compile(r"(?i)already exists|not found")
_CHECK_KEYS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and their rights to the bucket."
_S3_CAUSES_BY_PATTERN = {
    r"NoSuchBucket": "its bucket does not exist. Make the bucket, or correct the address.",
    r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|AccessDenied|40[13] (Unauth|Forbid)": (
        f"the server refused the keys. {_CHECK_KEYS}"
    ),
    r"AWS credentials|CredentialsNotLoaded": f"no keys were found. {_CHECK_KEYS}",
    r"AuthorizationHeaderMalformed|Redirect|redirect without": "its bucket is in another region. Set AWS_REGION.",
    r"error sending request|timed out|kind: (Connect|Timeout)": (
        "the server cannot be reached. Check AWS_ENDPOINT_URL, the network and the server's certificate."
    ),
}
_RUST_SOURCE_LOCATION = re.compile(r",? (location: )?\S+\.rs:\d+:\d+")


def connect(uri: str) -> "lancedb.DBConnection":
    storage_options = _s3_options() if uri.startswith("s3://") else None
    return lancedb.connect(uri, storage_options=storage_options)


def _s3_options() -> dict[str, str]:
    options = {}
    for variable in _AWS_VARIABLES:
        if os.environ.get(variable):
            options[variable.lower()] = os.environ[variable].strip()
    if ("aws_access_key_id" in options) != ("aws_secret_access_key" in options):
        raise PawlError("Only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both.")

    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT") or ""
    if endpoint:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise PawlError("AWS_ENDPOINT_URL is not a server's address. Give one like https://s3.example.com.")
        options["aws_endpoint"] = endpoint.rstrip("/")
        options.setdefault("aws_region", "us-east-1")
    options["allow_http"] = "true" if endpoint.startswith("http://") else "false"
    return options | _TIMEOUT_OPTIONS


def is_missing_table(error: ValueError) -> bool:
    return "was not found" in str(error)


def is_commit_conflict(error: BaseException) -> bool:
    return bool(_COMMIT_CONFLICT.search(str(error)))


def is_concurrent_change(error: BaseException) -> bool:
    """Return whether another writer may have caused the error, so that trying again can help."""
    if not isinstance(error, LANCE_ERRORS) or "NoSuchBucket" in str(error):
        return False
    return is_commit_conflict(error) or bool(_CHANGED_MEANWHILE.search(str(error)))


def explain_error(error: Exception, location: str) -> PawlError:
    if location.startswith("s3://"):
        for pattern, cause in _S3_CAUSES_BY_PATTERN.items():
            if re.search(pattern, str(error)):
                return PawlError(f"The index at {location} cannot be used: {cause}")
    detail = one_line(redact(_RUST_SOURCE_LOCATION.sub("", str(error))), 200).rstrip(".")
    return PawlError(f"The index at {location} cannot be used: {detail}. Fix that, or run `pawl kb init template`.")
