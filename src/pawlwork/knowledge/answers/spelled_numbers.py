"""Reads numbers that are written in words, in English and Chinese."""

import re

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_UNITS.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {character: value for value, character in enumerate("零一二三四五六七八九")} | {"两": 2}
_SCALES = {"十": 10, "hundred": 100, "百": 100, "thousand": 1000, "千": 1000, "万": 10_000, "million": 1_000_000}

NUMBER_WORDS = frozenset([*_VALUES, *_SCALES])
_ENGLISH = "|".join(sorted(filter(str.isascii, NUMBER_WORDS), key=len, reverse=True))
_CHINESE = "".join(sorted(word for word in NUMBER_WORDS if not word.isascii()))
SPELLED = (
    rf"\b(?:{_ENGLISH})(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_ENGLISH})){{0,8}}\b|[{_CHINESE}]{{1,12}}"
)


def value_of(spelled: str) -> int:
    total = 0
    group = 0  # Below a thousand.
    digits = 0
    for word in re.findall(r"[a-z]+|\w", spelled.lower()):
        scale = _SCALES.get(word)
        if not scale:
            digits += _VALUES.get(word, 0)
        elif scale < 1000 or word == "千":
            group += (digits or 1) * scale
            digits = 0
        else:
            total += (group + digits or 1) * scale
            group = 0
            digits = 0
    return total + group + digits
