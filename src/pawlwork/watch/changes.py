"""Which of a repository's issues and pull requests have to be read. With nothing new, a poll is one request."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pawlwork.forge.values import Topic, TopicDetails
from pawlwork.watch.records import WatchRecords
from pawlwork.watch.repository import WatchedRepository

_FIRST_LOOK_BACK = timedelta(days=7)
_OVERLAP = timedelta(minutes=2)  # A topic may be updated while the pages of the list are read.


@dataclass
class _Sighting:
    details: TopicDetails
    first_listed: float  # By `time.monotonic()`, as is the next.
    last_read: float | None = None


class TopicChanges:
    def __init__(self, repository: WatchedRepository, records: WatchRecords) -> None:
        self._repository = repository
        self._records = records
        stored = records.get("cursor")
        self._cursor = datetime.fromisoformat(stored) if stored else datetime.now(UTC) - _FIRST_LOOK_BACK
        self._sightings: dict[Topic, _Sighting] = {}
        self._has_listed_labels = False
        self._listed_at = 0.0

    async def to_read(self) -> list[TopicDetails]:
        """Oldest first. A topic is read again until its time can be relied on to show every change."""
        forge = self._repository.forge
        listed = await forge.topics_updated_since(self._cursor - _OVERLAP)
        if not self._has_listed_labels:
            listed += await forge.issues_labelled(self._repository.settings.watch_label)
            self._has_listed_labels = True
        self._listed_at = time.monotonic()
        for details in listed:
            known = self._sightings.get(details.topic)
            if not known or known.details != details:
                self._sightings[details.topic] = _Sighting(details, self._listed_at)
        unread = [sighting.details for sighting in self._sightings.values() if not self._is_settled(sighting)]
        return sorted(unread, key=lambda details: (details.updated_at, details.topic))

    def mark_read(self, topic: Topic) -> None:
        self._sightings[topic].last_read = self._listed_at

    def save_cursor(self) -> None:
        """It never passes a topic that is still to be read, so the next watcher lists that too."""
        sightings = self._sightings.values()
        unread = [sighting.details.updated_at for sighting in sightings if sighting.last_read is None]
        newest = max((sighting.details.updated_at for sighting in sightings), default=self._cursor)
        cursor = max(min([newest, *unread]), self._cursor)
        if cursor != self._cursor:
            self._cursor = cursor
            self._records.put("cursor", cursor.isoformat())
        for topic, sighting in list(self._sightings.items()):
            if self._is_settled(sighting) and sighting.details.updated_at < cursor - 2 * _OVERLAP:
                del self._sightings[topic]

    def _is_settled(self, sighting: _Sighting) -> bool:
        settles_at = sighting.first_listed + self._repository.forge.settle_seconds
        return sighting.last_read is not None and sighting.last_read >= settles_at
