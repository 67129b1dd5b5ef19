"""Tells whether the figures in a claim occur in its source, however each writes them."""

import re
import unicodedata

_LIST_NUMBER = re.compile(r"(?m)^\s*\d{1,2}[.)] ")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: n for n, word in enumerate("零一二三四五六七八九十")
}
_SPELLED |= {"两": 2, "once": 1, "twice": 2, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}


def _readings(figure: str) -> set[str]:
    """`1,500` is fifteen hundred in English, and one and a half in German. A version is only itself."""
    readings = {figure}
    for thousands, point in (",.", ".,"):
        if re.fullmatch(rf"(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d+)?", figure):
            whole, _, fraction = figure.replace(thousands, "").partition(point)
            readings.add(f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip("."))
    return readings


def figures_missing(claim: str, source: str) -> list[str]:
    """The numbers of a list's items are no claims."""
    claim, source = (unicodedata.normalize("NFKC", text) for text in (_LIST_NUMBER.sub("", claim), source))
    known = {reading for figure in _FIGURE.findall(source) for reading in _readings(figure)}
    known |= {str(_SPELLED[word]) for word in re.findall(r"[a-z]+|\w", source.lower()) if word in _SPELLED}
    return [figure for figure in dict.fromkeys(_FIGURE.findall(claim)) if not _readings(figure) & known]
