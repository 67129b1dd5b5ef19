"""Opens the database that holds the journal. Only the driver in use is imported."""

import os
from pathlib import Path

from pawlwork.engine.storage.database import JOURNAL_URL_VARIABLE, Database, is_journal_shared
from pawlwork.extras import require_cluster_extra


def open_database(home: Path) -> Database:
    if is_journal_shared():
        require_cluster_extra()
        from pawlwork.engine.storage.postgres import PostgresDatabase

        return PostgresDatabase(home, os.environ[JOURNAL_URL_VARIABLE].strip())
    from pawlwork.engine.storage.sqlite import SqliteDatabase

    return SqliteDatabase(home)
