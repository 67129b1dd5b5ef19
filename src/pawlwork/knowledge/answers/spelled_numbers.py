"""Reads numbers that are written in words, in English and Chinese."""

import re

_BELOW_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_BELOW_TWENTY.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)},
    **{character: value for value, character in enumerate("零一二三四五六七八九")},
    "两": 2,
}
# English groups digits in threes, and Chinese in fours. So "thousand" closes a group, and "千" does not.
_SCALES_WITHIN_A_GROUP = {"十": 10, "hundred": 100, "百": 100, "千": 1000}
_SCALES_OF_A_GROUP = {"thousand": 1000, "万": 10_000, "million": 1_000_000}

NUMBER_WORDS = frozenset([*_VALUES, *_SCALES_WITHIN_A_GROUP, *_SCALES_OF_A_GROUP])
_ENGLISH = "|".join(sorted(filter(str.isascii, NUMBER_WORDS), key=len, reverse=True))
_CHINESE = "".join(sorted(word for word in NUMBER_WORDS if not word.isascii()))
SPELLED_NUMBER_PATTERN = (
    rf"\b(?:{_ENGLISH})(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_ENGLISH})){{0,8}}\b|[{_CHINESE}]{{1,12}}"
)


def parse_spelled_number(spelled: str) -> int:
    total = 0
    group = 0
    digits = 0
    for word in re.findall(r"[a-z]+|\w", spelled.lower()):
        if word in _SCALES_WITHIN_A_GROUP:
            group += (digits or 1) * _SCALES_WITHIN_A_GROUP[word]
            digits = 0
        elif word in _SCALES_OF_A_GROUP:
            total += ((group + digits) or 1) * _SCALES_OF_A_GROUP[word]
            group = 0
            digits = 0
        else:
            digits += _VALUES.get(word, 0)
    return total + group + digits
