from hypothesis import given
from hypothesis import strategies as st

from pawlwork.forge.description_sections import MAX_BODY_BYTES, section_digests, update_sections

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
