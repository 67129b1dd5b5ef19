import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.forge.description_sections import MAX_BODY_BYTES, section_digests, update_sections
from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.redaction import redact

PIECES = ["text", "长", "\n", "```", "<!-- /pawlwork -->", "<!-- pawlwork a 00000000 -->", " ", "\\1"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: f"x{''.join(pieces)}x")
SECTIONS = st.tuples(TEXT, TEXT, TEXT).map(lambda texts: dict(zip("abc", texts, strict=True)))


@given(SECTIONS, SECTIONS)
def test_an_untouched_body_is_as_if_written_afresh(old, new):
    assert update_sections(update_sections("", old, {}), new, section_digests(old)) == update_sections("", new, {})


@given(SECTIONS, SECTIONS, st.floats(0, 1))
def test_a_line_that_a_person_adds_anywhere_stays_and_the_news_arrives(old, new, where):
    lines, new = update_sections("", old, {}).split("\n"), {name: f"{text} news-{name}" for name, text in new.items()}
    lines.insert(int(where * len(lines)), "MINE")
    result = update_sections("\r\n".join(lines), new, section_digests(old))
    assert result.count("MINE") == 1 and all(result.count(f"news-{name}") == 1 for name in new)
    assert update_sections(result, new, section_digests(new)) == result


def test_a_section_that_a_person_deleted_stays_away_until_it_changes():
    old = {"a": "one", "b": "two"}
    assert update_sections("Only mine.", old, section_digests(old)) == "Only mine."
    assert (
        "one" not in (result := update_sections("Only mine.", old | {"b": "three"}, section_digests(old)))
        and "three" in result
    )


def test_a_long_section_is_cut_outside_its_code_and_short_ones_stay_whole():
    result = update_sections("Mine. " * 3000, {"a": "````\n" + "``` @me\n" * 20_000 + "````", "b": "The cost."}, {})
    assert len(result.encode()) <= MAX_BODY_BYTES and result.count("\n````\n") == 2 and "The cost." in result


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
def test_no_log_is_slow_to_scrub(piece):
    started = time.process_time()
    redact(piece * (400_000 // len(piece)))
    assert time.process_time() - started < 2
