"""An evaluation as rows: the figures overall and by kind, then every fault."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pipeline.evaluation.outcomes import Cost, Outcome
from pipeline.evaluation.scoring import Score, Share, score
from pipeline.evaluation.stages import where_lost

FIGURES = ("precision", "recall", "stale", "trapped")

Row = dict[str, Any]


def figures(outcomes: Sequence[Outcome]) -> Row:
    total = sum((score(outcome.chat, outcome.current) for outcome in outcomes), Score())
    cost = sum((outcome.cost for outcome in outcomes), Cost())
    row: Row = {"chats": len(outcomes)}
    for name in FIGURES:
        share: Share = getattr(total, name)
        ratio = None if share.ratio is None else round(share.ratio, 4)
        row |= {name: ratio, f"{name}_count": share.count, f"{name}_total": share.total}
    return (
        row
        | asdict(cost)
        | {
            "gated_share": round(cost.gated_turns / cost.turns, 4),
            "model_calls_per_turn": round(cost.model_calls / cost.turns, 4),
            "prompt_tokens_per_turn": round(cost.prompt_tokens / cost.turns, 2),
            "completion_tokens_per_turn": round(cost.completion_tokens / cost.turns, 2),
        }
    )


def by_kind(outcomes: Sequence[Outcome]) -> Iterator[Row]:
    for kind in sorted({outcome.chat.kind for outcome in outcomes}):
        yield {"row": "kind", "kind": kind} | figures([each for each in outcomes if each.chat.kind == kind])


def faults(outcomes: Sequence[Outcome]) -> list[Row]:
    """Misses, then stale, trapped and unwarranted facts."""
    order = ("miss", "stale", "trapped", "unwarranted")
    return sorted((row for each in outcomes for row in _faults_of(each)), key=lambda row: order.index(row["row"]))


def _faults_of(outcome: Outcome) -> Iterator[Row]:
    scored = score(outcome.chat, outcome.current)
    place = {"chat": outcome.chat.id, "kind": outcome.chat.kind}
    for miss in scored.missed:
        label = miss.item.model_dump(exclude={"status"})
        yield {"row": "miss"} | place | label | asdict(where_lost(miss.item, outcome))
    wrong = {"stale": scored.stale_facts, "trapped": scored.trapped_facts, "unwarranted": scored.unwarranted_facts}
    for name, found in wrong.items():
        facts = [each.fact for each in found]
        for version in outcome.current:
            if version in facts:
                fields = {"subject": version.subject, "key": version.key, "value": version.value}
                yield {"row": name} | place | fields | {"turns": version.turns}
