"""A rough guess at a text's language: by its script, and for Latin letters by its commonest words."""

import re
from collections import Counter

_SCRIPTS = {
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
_SYLLABIC = ("Japanese", "Korean", "Chinese")
_LETTERS_A_SYLLABLE = 3
_PATTERNS = {name: re.compile(f"[{ranges}]") for name, ranges in _SCRIPTS.items()}
_COMMON_WORDS = {
    "English": "the of and to is how what does can with for my you are it this that why when not",
    "German": "der das und ist ich wie nicht mit ein eine mein meine kann für den auf wird warum zu",
    "French": "le les est je comment pas une des mon pour dans et du vous avec puis pourquoi quel quelle",
    "Spanish": "el los las cómo qué mi una para por puedo con del y es está cuánto dónde",
    "Portuguese": "não como meu minha uma para posso com é você os quanto onde em",
    "Italian": "il gli come mio mia una per posso con è che di non della perché quanto",
    "Dutch": "het een hoe ik mijn niet van voor kan waarom wat zijn op",
}
_WORDS = {name: frozenset(words.split()) for name, words in _COMMON_WORDS.items()}
_SAMPLE = 4000
LANGUAGES = (*_COMMON_WORDS, *_SCRIPTS)


def _letters(text: str) -> Counter[str]:
    """By script. Latin ones count under the empty name."""
    counts = Counter({"": len(re.findall("[A-Za-z\u00c0-\u024f]", text))})
    for name, pattern in () if text.isascii() else _PATTERNS.items():
        counts[name] = len(pattern.findall(text)) * (_LETTERS_A_SYLLABLE if name in _SYLLABIC else 1)
    if counts["Japanese"] * 10 > counts["Chinese"]:  # It is written with Han characters too.
        counts["Japanese"] += counts.pop("Chinese")
    return counts


def detect_language(text: str) -> str | None:
    """None where it gives too little to tell, as a few keywords do."""
    letters = _letters(text := text[:_SAMPLE])
    script, most = max(((name, letters[name]) for name in _SCRIPTS), key=lambda pair: pair[1])
    if most * 2 > letters[""]:  # Such texts are full of Latin names and code.
        return script
    words = re.findall(r"\w+", text.lower())
    (name, votes), (_, second) = Counter({n: sum(map(w.__contains__, words)) for n, w in _WORDS.items()}).most_common(2)
    return name if votes > second and votes >= (1 if name == "English" else 2) else None


def english_share(query: str) -> float:
    """How much of it a model that knows only English can read. Of a related language that is about half."""
    letters = _letters(query)
    latin = letters[""] / letters.total() if letters.total() else 1
    return latin / 2 if detect_language(query) in _WORDS.keys() - {"English"} else latin
