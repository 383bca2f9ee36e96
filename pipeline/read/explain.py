"""Explain one fact or one turn: its claims, its decisions and what came of them."""

from pipeline.privacy.wording import request_in
from pipeline.read.fact_rulings import with_rulings
from pipeline.read.tracing import read_behind
from storage import forget_requests
from storage.database import Row
from storage.reading import Ambiguous, Reader


def of_fact(reader: Reader, id_or_prefix: str) -> Row | None:
    found = reader.rows("facts_starting_with", prefix=id_or_prefix.lower())
    facts = list(reader.facts(ids=[row["id"] for row in found], history=True))
    if not facts:
        return None
    if len(facts) > 1:
        raise Ambiguous(f"more than one fact's id starts with {id_or_prefix}; give more of it")
    (fact,) = facts
    claims = reader.rows("claims", fact=fact["id"], channel=None, turn=None)
    return with_rulings(reader, fact) | {
        "claims": claims,
        "decisions": list(reader.conflicts(claims=[claim["id"] for claim in claims])),
        "versions": [
            each for each in reader.facts(subject=fact["subject"], history=True) if each["slot"] == fact["slot"]
        ],
    }


def of_turn(reader: Reader, turn_id: str) -> list[Row]:
    """Explain a turn, once for each channel that has a turn with this id."""
    return [_explain_turn(reader, turn) for turn in list(reader.turns(turn_id))]


def _explain_turn(reader: Reader, turn: Row) -> Row:
    place = {"channel": turn["channel"], "turn": turn["id"]}
    window = next(iter(reader.rows("window_of_turn", **place)), None)
    claims = reader.rows("claims", fact=None, **place)
    rejected = reader.rows("rejections", **place)
    facts = list(reader.facts(ids=[claim["fact"] for claim in claims if claim["fact"]], history=True))
    decisions = list(reader.conflicts(claims=[claim["id"] for claim in claims]))
    traces = reader.rows("traces", **place)
    return turn | {
        "outcome": _request_outcome(reader, turn)
        or _outcome(turn, window, [claim for claim in claims if not claim["relation"]], rejected),
        "window": window,
        "read": read_behind(reader, turn),
        "claims": [claim | _fate(claim, facts, decisions) for claim in claims],
        "rejected": rejected,
        "facts": facts,
        "decisions": decisions,
        "comparisons": reader.rows("comparisons", **place),
        "revisions": reader.rows("revisions", **place),
        "traces": [trace | {"read_it": bool(window and window["id"] in trace["windows"])} for trace in traces],
    }


def _fate(claim: Row, facts: list[Row], decisions: list[Row]) -> Row:
    """Say what became of a claim: its fact's status, or else how its conflict ended, with the rule's reason."""
    made = [each for each in decisions if each["challenger_claim"] == claim["id"] and each["outcome"] != "void"]
    status = next((fact["status"] for fact in facts if fact["id"] == claim["fact"]), None)
    outcome = made[-1]["outcome"] if made and (status is None or claim["op"] == "retract") else status
    return {"outcome": outcome or "no effect", "grounds": made[-1]["grounds"] if made else None}


def _request_outcome(reader: Reader, turn: Row) -> str | None:
    """Say what came of a request to forget. It counts nothing, since that could hint at what was said in private."""
    stored = forget_requests.find(reader.connection, reader.tenant, (turn["channel"], turn["id"]))
    if stored is None:
        return None
    if stored.outcome == "not_to_a_bot":
        return "worded as a request to forget, but not plainly said to a bot, so nothing was removed"
    if stored.outcome == "forgot_turn":
        return (
            f"a request to forget: its author's turn of {stored.forgot_from:%Y-%m-%d %H:%M:%S} UTC was deleted, "
            "with all that came of it"
        )
    asked = request_in(stored.turn.text, stored.turn.mentions)
    if stored.outcome == "forgot_facts" and asked:
        what = f"{'that value of ' if asked.value else ''}{' or '.join(asked.keys)}"
        return f"a request to forget: whatever its author had said of {what} is forgotten, in every channel"
    return "a request to forget, but it is not clear which of its author's words it means, so nothing was removed"


def _outcome(turn: Row, window: Row | None, claims: list[Row], rejected: list[Row]) -> str:
    if window is None:
        return "waiting for its window to close"
    if window["state"] == "parked":
        return f"parked, because {window['error']}"
    if window["state"] != "done":
        return "waiting for a worker" if window["state"] == "ready" else "being read"
    if claims:
        return f"read, and gave {len(claims)} {'claim' if len(claims) == 1 else 'claims'}"
    if turn["role"] != "user":
        return f"context only: {turn['role']} turns are never evidence"
    if any(each["check"] == "gate" for each in rejected):
        return "kept from the model as pure chatter"
    if any(each["check"] == "language" for each in rejected):
        return "not read: the embedded reader knows only English"
    return "read, and all that the model proposed was refused" if rejected else "read, and held nothing to remember"
