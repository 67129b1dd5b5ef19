"""Crawls real docs sites on loopback, and counts how often a search puts a right page first, and among the first three.

    python benchmarks/docs_search.py FOLDER [FLAGS OF KB ADD AND KB SEARCH]

FOLDER has a folder for each site in `docs_sites/sites.toml`, unpacked from the Debian package that is named there.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SITES = Path(__file__).with_name("docs_sites")
PORT = 8731  # A fixed one, so that a second run finds its index.


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: Any) -> None:
        pass


@contextmanager
def serve(folder: str) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", PORT), partial(QuietFiles, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{PORT}"
        server.shutdown()


def pawl(*arguments: str) -> Any:
    done = subprocess.run([Path(sys.executable).with_name("pawl"), *arguments, "--json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def questions_on(site: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (SITES / f"{site}.jsonl").read_text().splitlines()]


def is_right(document_id: str, site: str, question: dict[str, Any]) -> bool:
    page = document_id.partition(f"/{site}/")[2].removesuffix("index.html")
    return page in [label.removesuffix("index.html") for label in question["pages"]]


def measure(site: str, url: str, flags: tuple[str, ...]) -> str:
    report = pawl("kb", "add", f"{url}/{site}/", "--index", site, *flags)
    questions = [question for question in questions_on(site) if question["pages"]]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for number, question in enumerate(questions):
            print(json.dumps({"_id": str(number), "text": question["question"]}), file=file, flush=True)
        started = time.monotonic()
        results = pawl("kb", "search", "--queries", file.name, "--index", site, "--k", "3", *flags)
        seconds = (time.monotonic() - started) / len(questions)
    marks = [
        [is_right(hit["id"], site, question) for hit in results[str(number)]]
        for number, question in enumerate(questions)
    ]
    first, within_three = sum(mark[0] for mark in marks), sum(map(any, marks))
    pages = report["added"] + report["updated"] + report["unchanged"]
    return f"| {site} | {pages} | {len(marks)} | {first} | {within_three} | {seconds:.2f} s |"


def main(folder: str, *flags: str) -> None:
    with serve(folder) as url:
        for site in tomllib.loads((SITES / "sites.toml").read_text()):
            if Path(folder, site).exists():
                print(measure(site, url, flags), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
