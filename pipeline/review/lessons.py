"""An analyst's word on a lesson."""

from pipeline.review.rulings import NoSuchEntry, RuledMeanwhile, Signature
from storage import locks, rulings, summaries
from storage.reading import Reader
from storage.summaries import Review


def review_lesson(reader: Reader, lesson: str, to: Review, by: Signature, *, seen: Review | None = None) -> None:
    """Approve or reject a lesson, or put it back. `seen` is the state that the analyst was shown."""
    connection, tenant = reader.connection, reader.tenant
    with connection.transaction():
        locks.lock_shared(connection, tenant)
        if not (found := summaries.visible(reader, kind="lesson", ids=[lesson])):
            raise NoSuchEntry("No such lesson. One of its messages may have been deleted.")
        if summaries.review(connection, tenant, lesson, to, by.actor, by.reason, seen):
            about = {
                "kind": "lesson",
                "lesson_id": lesson,
                "value": found[0]["title"],
                "channels": [found[0]["channel"]],
            }
            rulings.add(connection, tenant, about | {"action": to, **vars(by)})
            return
        last = rulings.last_review(connection, tenant, lesson)
        if not (last and by.made(last) and last["action"] == to):
            raise RuledMeanwhile("Someone has reviewed this meanwhile, so nothing was changed.")
