"""Forgejo, a fork of Gitea with the same API."""

from pawlwork.forge.providers.gitea import Gitea


class Forgejo(Gitea):
    display_name = "Forgejo"

    @classmethod
    async def is_running_at(cls, web: str) -> bool:
        """A Forgejo server is detected as Gitea, so it need not be asked twice."""
        return False


FORGE = Forgejo
