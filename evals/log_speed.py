"""The console's pages as the decisions grow tenfold. It fails if one takes more than twice as long."""

import argparse
from contextlib import ExitStack
from functools import partial
from statistics import median
from urllib.parse import quote

import httpx2

from evals import long_log
from evals.harness import Harness, harness, seconds, wait_until
from factfold.embedded.endpoints import LOOPBACK, answers_http, choose_endpoint
from factfold.plain_text import iso

REQUESTS = 15
MOST_TIMES_SLOWER = 2

# Each page's address, with the fields of `blanks`, and something that it shows only if it has content.
PAGES = {
    "log": ("", "<article"),
    "log, one person": ("?subject=U7", "<article"),
    "log, a person by name": ("?subject=Member U7", "<article"),
    "log, key, outcome and channel": ("?key=team&outcome=superseded&said_in=C3", "<article"),
    "log, rule and dates": ("?rule=lower_authority&since=2025-03-01&until=2025-03-31", "<article"),
    "log, one extractor": ("?extractor=model-2025", "<article"),
    "log, nine tenths deep": ("?before={deep}", "<article"),
    "log, in a DM": ("?channel=D5", "<article"),
    "log, all audiences": ("?all_audiences=1", "<article"),
    "counts": ("?count_by=key,rule&all_audiences=1", "<meter"),
    "charts": ("charts", "<rect"),
    "charts, all audiences": ("charts?all_audiences=1", "<rect"),
    "charts, one key": ("charts?key=team", "<rect"),
    "charts, one rule": ("charts?rule=lower_authority", "<rect"),
    "charts, one channel": ("charts?said_in=C3", "<rect"),
    "conflict": ("conflict?id={entry}", "<article"),
    "review": ("review", "<article"),
    "lessons": ("review/lessons", "<h1"),
    "verdicts": ("review/verdicts", "<h1"),
    "people": ("people", "Member"),
    "people, by name": ("people?name=Member U7", "Member U7"),
    "person": ("person?id=U7", "place 20"),
    "turn": ("turn?id=7.team.3", "place 3"),
    "ask": ("ask?text=team&speaker=U7", "who is asking"),
    "rulings": ("rulings", "hearsay"),
    "what if, before a preview": ("what-if?key=team", "<h1"),
    "what if, a preview": ("what-if?key=team&cardinality=many", "<table"),
    "health": ("health", "<meter"),
}


def blanks(home: Harness) -> dict[str, str]:
    ((moment, id_),) = home.sql(
        "select decided_at, id from decisions where audience = ''"
        " order by 1, 2 offset (select count(*) / 10 from decisions) limit 1"
    )
    return {"deep": quote(f"{iso(moment)}_{id_}"), "entry": id_}


def serve(stack: ExitStack, decisions: int) -> tuple[httpx2.Client, dict[str, str]]:
    home = stack.enter_context(harness(FACTFOLD_EMBEDDER="none"))
    taken = seconds(partial(long_log.fill, home, decisions))
    print(f"{home.sql('select count(*) from decisions')[0][0]:,} decisions, stored in {taken:.0f} s", flush=True)
    port = choose_endpoint(home.folder).port
    (issued,) = home.run("token", "create", "--scope", "review", "--all-channels")
    home.start(*home.command("serve", "--port", port))
    wait_until(partial(answers_http, LOOPBACK, port, "/healthz"))
    headers = {"Authorization": f"Bearer {issued['token']}"}
    http = httpx2.Client(base_url=f"http://{LOOPBACK}:{port}", headers=headers, trust_env=False, timeout=60)
    return stack.enter_context(http), blanks(home)


def fetch(http: httpx2.Client, address: str, content: str) -> None:
    if content not in http.get(f"/console/{address}").raise_for_status().text:
        raise SystemExit(f"The page {address} is empty.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=500_000, help=f"a multiple of {10 * long_log.DECISIONS}")
    parser.add_argument("--page", action="append", default=[], metavar="ADDRESS", help="time this in place of PAGES")
    asked = parser.parse_args()
    too_slow = []
    with ExitStack() as stack:
        served = [serve(stack, decisions) for decisions in (asked.decisions // 10, asked.decisions)]
        for name, (address, content) in ({each: (each, "<h1") for each in asked.page} or PAGES).items():
            # In turn, so that both sizes meet the same machine.
            requests = [partial(fetch, http, address.format(**own), content) for http, own in served]
            times = [list(map(seconds, requests)) for _ in range(REQUESTS)]
            fast, slow = map(median, zip(*times, strict=True))
            print(f"  {name}: {fast * 1000:.0f} ms, {slow * 1000:.0f} ms ({slow / fast:.2f}×)", flush=True)
            if slow > MOST_TIMES_SLOWER * fast:
                too_slow.append(name)
    if too_slow:
        raise SystemExit(f"More than {MOST_TIMES_SLOWER} times as slow: {'; '.join(too_slow)}.")


if __name__ == "__main__":
    main()
