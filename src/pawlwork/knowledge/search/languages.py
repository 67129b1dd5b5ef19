"""A rough guess at the language of a text: by its script, and for the Latin script by its most common words."""

import re
from collections import Counter

_SCRIPT_RANGES = {
    "Japanese": "\u3040-\u30ff",
    "Korean": "\uac00-\ud7af",
    "Chinese": "\u3400-\u9fff",
    "a Cyrillic script": "\u0400-\u04ff",
    "Greek": "\u0370-\u03ff",
    "Hebrew": "\u0590-\u05ff",
    "an Arabic script": "\u0600-\u06ff",
    "an Indian script": "\u0900-\u0dff",
    "Thai": "\u0e00-\u0e7f",
}
_SCRIPT_PATTERNS = {script: re.compile(f"[{ranges}]") for script, ranges in _SCRIPT_RANGES.items()}
_SYLLABIC_SCRIPTS = ("Japanese", "Korean", "Chinese")
_LETTERS_PER_SYLLABLE = 3
_LATIN = "Latin"
_LATIN_LETTER = re.compile("[A-Za-z\u00c0-\u024f]")

_COMMON_WORD_LISTS = {
    "English": "the of and to is how what does can with for my you are it this that why when not",
    "German": "der das und ist ich wie nicht mit ein eine mein meine kann für den auf wird warum zu",
    "French": "le les est je comment pas une des mon pour dans et du vous avec puis pourquoi quel quelle",
    "Spanish": "el los las cómo qué mi una para por puedo con del y es está cuánto dónde",
    "Portuguese": "não como meu minha uma para posso com é você os quanto onde em",
    "Italian": "il gli come mio mia una per posso con è che di non della perché quanto",
    "Dutch": "het een hoe ik mijn niet van voor kan waarom wat zijn op",
}
_COMMON_WORDS = {language: frozenset(words.split()) for language, words in _COMMON_WORD_LISTS.items()}
_SAMPLE_CHARACTERS = 4000

LANGUAGES = (*_COMMON_WORDS, *_SCRIPT_RANGES)


def detect_language(text: str) -> str | None:
    """Return one of `LANGUAGES`, or None if the text gives too little to go by, as a few keywords do."""
    sample = text[:_SAMPLE_CHARACTERS]
    letters = _count_letters_by_script(sample)
    script = max(_SCRIPT_RANGES, key=letters.__getitem__)
    # Texts in other scripts are full of Latin names and code, so half as many letters are enough.
    if letters[script] * 2 > letters[_LATIN]:
        return script
    return _detect_by_common_words(sample)


def english_share(query: str) -> float:
    """Return the share of the query that an English-only model can read. Of a related language it reads about half."""
    letters = _count_letters_by_script(query)
    latin_share = letters[_LATIN] / letters.total() if letters.total() else 1
    language = detect_language(query)
    if language in _COMMON_WORDS and language != "English":
        return latin_share / 2
    return latin_share


def _count_letters_by_script(text: str) -> Counter[str]:
    counts = Counter({_LATIN: len(_LATIN_LETTER.findall(text))})
    if text.isascii():
        return counts
    for script, pattern in _SCRIPT_PATTERNS.items():
        counts[script] = len(pattern.findall(text))
        if script in _SYLLABIC_SCRIPTS:
            counts[script] *= _LETTERS_PER_SYLLABLE
    if counts["Japanese"] * 10 > counts["Chinese"]:  # Japanese is written with Han characters too.
        counts["Japanese"] += counts.pop("Chinese")
    return counts


def _detect_by_common_words(text: str) -> str | None:
    words = re.findall(r"\w+", text.lower())
    votes: Counter[str] = Counter()
    for language, common_words in _COMMON_WORDS.items():
        votes[language] = sum(word in common_words for word in words)
    (winner, winner_votes), (_, runner_up_votes) = votes.most_common(2)
    votes_needed = 1 if winner == "English" else 2
    if winner_votes > runner_up_votes and winner_votes >= votes_needed:
        return winner
    return None
