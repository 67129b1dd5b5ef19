"""Exits 0 only if the deployed service lists its notes."""

import json
import os
import sys
from urllib.request import urlopen

try:
    with urlopen(f"http://127.0.0.1:{os.environ['NOTES_PORT']}/notes", timeout=5) as reply:
        listed = json.load(reply)
except (OSError, ValueError) as error:
    sys.exit(f"GET /notes failed: {error}")
if "Welcome" not in listed:
    sys.exit(f"GET /notes gave {listed}")
