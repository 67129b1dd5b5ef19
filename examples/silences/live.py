"""Takes each client through its driver against a real Alertmanager. It makes a silence, and ends it."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

DRIVERS = {"python": [sys.executable, "conformance/driver.py"], "go": ["go", "run", "./conformance"]}


def call(language: str, operation: str, **inputs: object) -> dict:
    line = json.dumps({"operation": operation, "client": {"base_url": f"{sys.argv[1]}/api/v2"}, "inputs": inputs})
    where = {"cwd": Path(__file__).parent / language, "env": os.environ | {"PYTHONPATH": "."}}
    return json.loads(subprocess.check_output(DRIVERS[language], input=line, text=True, **where))


for language in DRIVERS:
    now, matcher = datetime.now(UTC), {"name": "team", "value": f"{language} & é", "isRegex": False}
    times = {"startsAt": now.isoformat(), "endsAt": (now + timedelta(hours=1)).isoformat()}
    silence = {"matchers": [matcher], "createdBy": language, "comment": "A trial.", **times}
    name = call(language, "postSilences", body=silence)["result"]["silenceID"]
    listed = call(language, "getSilences", filter=[f'team="{matcher["value"]}"'])["result"]
    assert name in [silence["id"] for silence in listed] and {silence["createdBy"] for silence in listed} == {language}
    assert "error" not in call(language, "deleteSilence", silenceID=name)
    assert call(language, "getSilence", silenceID=name)["result"]["status"]["state"] == "expired"
    assert call(language, "postSilences", body=silence | {"endsAt": "2000-01-01T00:00:00Z"})["error"]["status"] == 400
    print(f"{language}: made, listed, ended and read {name}")
