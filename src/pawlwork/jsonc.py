"""JSON with comments and trailing commas, as the settings of coding agents have it."""

import json
import re
from typing import Any

# A string, which is kept, or what JSONC adds to JSON: a comment or a trailing comma.
_STRING_OR_JSONC_SYNTAX = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[}\]])', re.S)


def parse_jsonc(text: str) -> Any:
    return json.loads(_STRING_OR_JSONC_SYNTAX.sub(lambda match: match[1] or "", text), strict=False)
