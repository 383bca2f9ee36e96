"""Close open questions with the turns that answer them later."""

from pipeline.read.questions import ANSWER_REACH, answers
from storage import conversations, locks, questions
from storage.database import Database

WINDOWS_AT_ONCE = 200


def seek_answers(database: Database, tenant: str) -> None:
    """Compare new turns with the questions before them, and new questions with the turns after them."""
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        questions.seek_again(connection, tenant, ANSWER_REACH)
    while True:
        with database.transaction() as connection:
            locks.lock_shared(connection, tenant)
            if not (windows := questions.take_windows(connection, tenant, WINDOWS_AT_ONCE)):
                return
            turns = conversations.in_windows(connection, tenant, windows).turns
            asked = questions.near(connection, tenant, turns, ANSWER_REACH) if turns else []
            questions.add_answers(connection, tenant, list(answers(asked, turns)))
