"""Packs and unpacks a checkout with its PAWL_HOME. Paths and addresses are placeholders in the archive."""

import sqlite3
import tarfile
from contextlib import closing


def placeholders(root, model, embedder):
    return {"@ROOT@": str(root), "@MODEL@": model.url, "@EMBEDDER@": embedder.url}


def pack(root, archive, values):
    for placeholder, value in values.items():
        _replace_everywhere(root, value, placeholder)
    with tarfile.open(archive, "w:gz") as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=_without_owner)


def unpack(archive, root, values):
    with tarfile.open(archive) as tar:
        tar.extractall(root, filter="data")
    for placeholder, value in values.items():
        _replace_everywhere(root, placeholder, value)


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _replace_everywhere(root, old, new):
    for path in sorted(root.rglob("*.sqlite3")):
        _replace_in_database(path, old, new)
    for path in root.rglob("*"):
        if not path.is_file() or path.suffix == ".sqlite3":
            continue
        content = path.read_bytes()
        if old.encode() in content:
            path.write_bytes(content.replace(old.encode(), new.encode()))


def _replace_in_database(path, old, new):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        tables = database.execute("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        for (table,) in tables.fetchall():
            for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                database.execute(
                    f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) '
                    f'WHERE typeof("{column}") = \'text\' AND instr("{column}", :old)',
                    {"old": old, "new": new},
                )
        # Otherwise the old text stays in the file's free pages.
        database.execute("VACUUM")
