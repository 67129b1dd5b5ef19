import time

import pytest

from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.redaction import redact


def test_an_excerpt_has_the_end_and_earlier_errors_and_no_clean_up():
    lines = [
        "error: the cause",
        *(f"step {n}" for n in range(9000)),
        "\x1b[31m" + "x" * 9000 + " the end",
        "##[error]exit 1",
    ]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in [*lines, *["Cleaning up"] * 900])
    text = excerpt_log(log, 4000)
    assert (
        text.startswith("error: the cause\n[... ") and text.endswith(" the end\n##[error]exit 1") and len(text) < 4100
    )
    assert excerpt_log("a\n\nb\n", 100) == "a\nb"


@pytest.mark.parametrize(
    "line",
    [
        "url=postgres://app:SECRET12@db/x",
        "Authorization: Basic SECRET12==",
        'sent {"api_key": "SECRET words"}',
        "DB_PASSWORD=SECRET",
        "GET /x?access_token=SECRET12&a=b",
        "password: SECRET12",
        "as Bearer aaaaSECRET12aaaa",
        "eyJhbGciOiJSECRET.eyJzdWIiOiIx.c2ln",
        "key AKIASECRET0123456789 used",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_that_nobody_named_are_found_by_shape(line):
    assert "SECRET" not in redact(line) and "[secret]" in redact(line)


def test_ordinary_errors_are_left_whole():
    text = "KeyError: 'API_TOKEN'\nunexpected token: semicolon\nbasic authentication failed\ntoken = read(path)\n"
    assert redact(text) == text


def test_colours_do_not_hide_a_secret():
    text = redact_log("\x1b[36mDB_PASSWORD\x1b[0m=SECRET12 and known-\x1b[1mSECRET", ["known-SECRET"])
    assert text == "DB_PASSWORD=[secret] and [secret]"


@pytest.mark.parametrize("piece", ["eyJ-", "-----BEGIN PRIVATE KEY-----", "token=", "basic a", "cookie ", "://a:"])
def test_no_log_is_slow_to_redact(piece):
    started = time.process_time()
    redact(piece * (400_000 // len(piece)))
    assert time.process_time() - started < 2
