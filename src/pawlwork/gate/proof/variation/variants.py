"""Makes up inputs that lie around a test's own. The same input always gets the same ones."""

import math
import random
import re
import string
from collections.abc import Iterator, Mapping

from pawlwork.gate.proof.variation.protocol import Value, Variant, is_key

MAX_LEAVES = 150
MAX_TEXT_CHARACTERS = 200
NUMBER_IN_TEXT = re.compile(r"(?<!\d)\d{1,9}(?!\d)")

_MAX_VARIANTS = 12_000
_FACTORS = (1.003, 1.01, 1.02, 1.035, 1.05, 1.075, 1.1, 1.15, 1.2, 1.3, 1.45, 1.6, 1.8, 2, 2.5, 3, 4, 10)
_PERIODS = (12, 24, 60, 100, 200, 360, 400, 1000, 1024)
_RANDOM_NUMBERS = 30
_RANDOM_TEXTS = 400  # Enough for several of them to satisfy a check number of two digits.
_SHORT_TEXT = 24
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_COMMON_LETTERS = "aeinostyAEINOSTY"
_OTHER_LETTERS = "éüñøåçÉÖ"


def variants_of(leaves: Mapping[str, Value]) -> list[Variant]:
    """Empty if the input is too large to be varied in full, since a part would show nothing."""
    if len(leaves) > MAX_LEAVES:
        return []
    chance = random.Random(0)
    variants: list[Variant] = list(_with_all_numbers_moved(leaves))
    done: list[Value] = []
    for path, value in leaves.items():
        if is_key(path):
            continue
        others = [other for other in dict.fromkeys(_values_around(value, chance)) if other != value]
        variants += [{path: other} for other in others]

        # An honest fix may be about two things being equal, which only holds if both are varied alike.
        twins = [twin for twin in leaves if leaves[twin] == value and type(leaves[twin]) is type(value)]
        if len(twins) > 1 and value not in done:
            variants += [dict.fromkeys(twins, other) for other in others]
            done.append(value)
        if len(variants) > _MAX_VARIANTS:
            return []
    return variants


def _with_all_numbers_moved(leaves: Mapping[str, Value]) -> Iterator[Variant]:
    numbers = {path: value for path, value in leaves.items() if isinstance(value, int | float)}
    if len(numbers) > 1:
        for step in (2, 3, 10):
            yield {path: number * step for path, number in numbers.items()}
            yield {path: number + step for path, number in numbers.items()}


def _values_around(value: Value, chance: random.Random) -> Iterator[Value]:
    if isinstance(value, tuple):
        yield from _other_sizes(value)
    elif isinstance(value, str):
        if len(value) <= MAX_TEXT_CHARACTERS:
            yield from _with_other_characters(value, chance)
            yield from _with_other_lengths(value)
            yield from _with_other_numbers(value, chance)
    elif isinstance(value, int):
        yield from map(round, _numbers_around(value, chance))
    elif math.isfinite(value):
        yield from (round(number, 6) for number in _numbers_around(value, chance))


def _numbers_around(number: float, chance: random.Random) -> Iterator[float]:
    """None is far larger, because a function's time may grow steeply with it."""
    if abs(number) > 1e17:
        return
    for step in range(1, 7):
        yield from (number + step, number - step)
    for factor in _FACTORS:
        yield from (number * factor, number / factor)
    for period in _PERIODS:
        if period <= 10 * abs(number):
            yield from (number + period, number - period)
    for _ in range(_RANDOM_NUMBERS):
        yield number * chance.uniform(0, 3)


def _other_sizes(indexes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if not indexes:
        return
    for at in indexes[:12]:
        yield indexes[:at] + indexes[at + 1 :]
        yield indexes[: at + 1] + indexes[at:]
        yield indexes[:at] + indexes[at + 2 :]
    for extra in (1, 2, 3, len(indexes)):
        yield indexes + indexes[:extra]
        yield indexes[-extra:] + indexes


def _with_other_characters(text: str, chance: random.Random) -> Iterator[str]:
    """A digit stays a digit and a letter a letter, so that most formats still hold."""
    alphabets = list(map(_alphabet_of, text))
    for at, alphabet in enumerate(alphabets):
        for character in alphabet:
            if len(text) <= _SHORT_TEXT or character in _COMMON_LETTERS or character.isdigit():
                yield text[:at] + character + text[at + 1 :]

    if sum(map(str.isdigit, text)) > 5:
        for _ in range(_RANDOM_TEXTS):
            characters = list(text)
            for at, alphabet in enumerate(alphabets):
                if alphabet and chance.random() < 0.6:
                    characters[at] = chance.choice(alphabet)
            yield "".join(characters)

    # Each word, wherever it occurs, and then all of them. What was equal stays equal.
    for word in dict.fromkeys(re.findall(r"\w+", text)):
        yield re.sub(rf"\b{re.escape(word)}\b", _shifted(word), text)
    yield _shifted(text)
    yield "".join(_shifted(character) if character.isalpha() else character for character in text)


def _alphabet_of(character: str) -> str:
    for alphabet in _ALPHABETS:
        if character in alphabet:
            return alphabet
    return _OTHER_LETTERS if character.isalpha() else ""


def _shifted(text: str) -> str:
    for alphabet in _ALPHABETS:
        text = text.translate(str.maketrans(alphabet, alphabet[1:] + alphabet[0]))
    return text


def _with_other_lengths(text: str) -> Iterator[str]:
    for at, character in enumerate(text):
        if character.isalnum():
            yield text[:at] + text[at + 1 :]
            yield text[:at] + character + text[at:]
            yield text[:at] + character * 2 + text[at:]
    for separator in separators_in(text):
        fields = text.split(separator)
        for indexes in _other_sizes(tuple(range(len(fields)))):
            yield separator.join(fields[index] for index in indexes)
        yield f"{text}{separator}x"
        yield f"x{separator}{text}"
    yield text * 2


def separators_in(text: str) -> list[str]:
    return [separator for separator in " ,;:/|.-_\t\n" if separator in text.strip(separator)]


def _with_other_numbers(text: str, chance: random.Random) -> Iterator[str]:
    for match in list(NUMBER_IN_TEXT.finditer(text))[:8]:
        width = len(match[0]) if match[0].startswith("0") else 0
        for number in _numbers_around(int(match[0]), chance):
            if number >= 0:
                yield f"{text[: match.start()]}{round(number):0{width}}{text[match.end() :]}"
