"""JSON with comments and trailing commas, as the settings of coding agents have it."""

import json
import re
from typing import Any

_COMMENT = r"//[^\n]*+|/\*(?:(?!\*/).)*\*/"
# A string, which is kept, or what JSONC adds to JSON: a comment or a trailing comma.
_STRING_OR_JSONC_SYNTAX = re.compile(rf'("(?:[^"\\]|\\.)*")|{_COMMENT}|,(?=(?:\s|{_COMMENT})*[}}\]])', re.S)


def parse_jsonc(text: str) -> Any:
    return json.loads(_STRING_OR_JSONC_SYNTAX.sub(lambda match: match[1] or "", text), strict=False)
