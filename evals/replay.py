"""Scores the hosted reader and judge on labelled chats by replaying answers, for a model that has no API at hand.

Each run writes the prompts that have no answer to FOLDER/prompts.txt. Have a model that has not seen the labels answer
each, as a line of FOLDER/answers*.jsonl that holds the reply's JSON and the prompt's `id`, and run it again. The
judge's prompts follow from the reader's answers, so that takes two rounds.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from conflict.claims import content_id
from evals.harness import harness
from evals.scripted_model import Request, Response, ScriptedModel, claims, completion, default_script
from factfold.evaluation.chats import ANY, Chat, read_chats
from storage.queue import PACK_TURNS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--joined", action="store_true", help="make the chats channels of a few tenants, to fill packs")
    parser.add_argument("--set", action="append", default=[], metavar="VARIABLE=VALUE", help="a setting for the run")
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    folder.mkdir(exist_ok=True)
    lines = (line for file in folder.glob("answers*.jsonl") for line in file.read_bytes().splitlines() if line)
    answers = {answer.pop("id"): answer for answer in map(json.loads, lines)}
    unanswered: dict[str, dict[str, str]] = defaultdict(dict)

    def replay(request: Request) -> Response:
        system, prompt = (message["content"] for message in request.body["messages"])
        name = content_id(system, prompt)[:8]
        if name in answers:
            return completion(json.dumps(answers[name]))
        unanswered[system][name] = prompt
        return default_script(request) if request.is_for_the_judge else claims()

    chats: Path = arguments.chats
    if arguments.joined:
        joined = (chat.model_dump_json(exclude_unset=True) for chat in _joined(read_chats(chats)))
        (chats := folder / "joined.jsonl").write_text("\n".join(joined), encoding="utf-8")
    settings = dict(each.split("=", 1) for each in arguments.set)
    with ScriptedModel(replay) as model, harness(FACTFOLD_LLM_BASE_URL=model.url, **settings) as home:
        rows = home.run("eval", chats)
    if unanswered:
        with (folder / "prompts.txt").open("w", encoding="utf-8") as file:
            for system, prompts in unanswered.items():
                file.write(f"# The system prompt for what follows\n{system}\n\n")
                file.writelines(f"### {name}\n{prompt}\n\n" for name, prompt in prompts.items())
        raise SystemExit(
            f"{sum(map(len, unanswered.values())):,} prompts in {folder / 'prompts.txt'} have no answer yet."
        )
    for row in rows:
        print(json.dumps(row, ensure_ascii=False))


def _joined(chats: Iterable[Chat]) -> Iterator[Chat]:
    """Join chats into workspaces of about one full pack. Each keeps its own channels and people."""
    whole = None
    for chat in map(_with_own_ids, chats):
        if whole and len(whole.turns) + len(chat.turns) > PACK_TURNS:
            yield whole
            whole = None
        whole = Chat(id=whole.id, turns=whole.turns + chat.turns, gold=whole.gold + chat.gold) if whole else chat
    if whole:
        yield whole


def _with_own_ids(chat: Chat) -> Chat:
    def renamed(record: BaseModel, *fields: str) -> dict[str, Any]:
        given = record.model_dump(exclude_unset=True)
        ids = {name: f"{chat.id}/{given[name]}" for name in fields if given.get(name) not in (None, ANY)}
        mentions = {f"{chat.id}/{user}": name for user, name in (given.get("mentions") or {}).items()}
        return given | ids | ({"mentions": mentions} if mentions else {})

    turns = [renamed(turn, "id", "channel", "author", "thread", "reply_to") for turn in chat.turns]
    gold = [renamed(item, "subject", "turn") for item in chat.gold]
    return Chat.model_validate({"id": chat.id, "turns": turns, "gold": gold})


if __name__ == "__main__":
    main()
