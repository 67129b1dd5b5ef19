"""A service that lists the notes in an SQLite file."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

MIGRATIONS = [
    "CREATE TABLE notes (text TEXT)",
    "INSERT INTO notes VALUES ('Welcome')",
]


def migrate(database: sqlite3.Connection) -> None:
    done = database.execute("PRAGMA user_version").fetchone()[0]
    for number, statement in enumerate(MIGRATIONS[done:], done + 1):
        database.executescript(f"BEGIN; {statement}; PRAGMA user_version = {number}; COMMIT")
        print(f"applied migration {number}")


def notes(database: sqlite3.Connection) -> list[str]:
    return [text for (text,) in database.execute("SELECT text FROM notes ORDER BY rowid")]


def connect() -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(os.environ["NOTES_DATABASE"]))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with connect() as database:
            body = json.dumps(notes(database)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


def main(command: str) -> None:
    if command == "serve":
        HTTPServer(("127.0.0.1", int(os.environ["NOTES_PORT"])), Handler).serve_forever()
    with connect() as database:
        if command == "migrate":
            migrate(database)
        print(*(sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
