"""Prints the objections in a SARIF log as GitHub's annotations, which appear at the lines of a pull request."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote


def escape(text: str, signs: str = "") -> str:
    """A line break would let a test's name start a workflow command of its own."""
    for sign in f"%\r\n{signs}":
        text = text.replace(sign, f"%{ord(sign):02X}")
    return text


def main() -> None:
    (run,) = json.loads(Path(sys.argv[1]).read_bytes())["runs"]
    for result in run["results"]:
        place = result["locations"][0]["physicalLocation"]
        path = unquote(place["artifactLocation"]["uri"])
        properties = f"title=Pawlwork%3A {result['ruleId']}"
        if path != ".":
            properties += f",file={escape(path, ':,')},line={place['region']['startLine']}"
        if result["level"] != "note":
            print(f"::{result['level']} {properties}::{escape(result['message']['text'])}")
    for failure in run["invocations"][0]["toolExecutionNotifications"]:
        print(f"::error title=Pawlwork::{escape(failure['message']['text'])}")


if __name__ == "__main__":
    main()
