"""What a machine needs in order to use a cluster. This module can be imported without the `cluster` extra."""

from pawlwork.engine.storage.database import JOURNAL_URL_VARIABLE, is_journal_shared
from pawlwork.errors import PawlError
from pawlwork.extras import require_cluster_extra


def require_cluster() -> None:
    require_cluster_extra()
    if not is_journal_shared():
        raise PawlError(
            f"A cluster shares its journal. Set {JOURNAL_URL_VARIABLE} to postgresql://USER:PASSWORD@HOST/DATABASE."
        )
