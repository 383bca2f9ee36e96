"""The console's log pages as the decisions grow tenfold."""

import argparse
import random
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from statistics import median
from typing import Any

import httpx2

from evals.scripted_model import ScriptedModel
from evals.stand import START, Stand, seconds, stand
from factfold.plain_text import iso

KEYS = ("lives_in", "employer", "team", "job_title", "diet")
VERSIONS = 21
REQUESTS = 30


def flips(subjects: range) -> Iterator[dict[str, Any]]:
    """A hundred decisions for each subject, over two years. One claim in ten is hearsay."""
    chance = random.Random(subjects.start)
    for subject in subjects:
        for key in KEYS:
            for number in range(VERSIONS):
                said = {
                    "subject": f"U{subject}",
                    "key": key,
                    "value": f"place {number}",
                    "channel": f"C{chance.randrange(20)}",
                }
                hearsay = {"speaker": "U0"} if chance.random() < 0.1 else {}
                yield said | hearsay | {"ts": START + timedelta(days=30 * (number + chance.random()))}


def measure(home: Stand, http: httpx2.Client) -> dict[str, float]:
    ((moment, id_),) = home.sql(
        "select decided_at, id from decisions order by 1, 2 offset (select count(*) / 10 from decisions) limit 1"
    )
    pages = {
        "first page": {},
        "one person": {"subject": "U7"},
        "key, outcome and channel": {"key": "team", "outcome": "disputed", "said_in": "C3"},
        "rule and dates": {"rule": "lower_authority", "since": "2025-03-01", "until": "2025-03-31"},
        "nine tenths deep": {"before": f"{iso(moment)}_{id_}"},
    }

    def fetch(parameters: dict[str, str]) -> None:
        if http.get("/console/", params=parameters).text.count("<article") < 5:
            raise SystemExit(f"The page for {parameters} is nearly empty.")

    return {name: median(seconds(partial(fetch, each)) for _ in range(REQUESTS)) for name, each in pages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=500_000)
    subjects = parser.parse_args().decisions // 100
    figures = []
    sizes: list[int] = []
    with ScriptedModel() as model, stand(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="none") as home:
        (up,), (issued,) = home.run("up"), home.run("token", "create", "--scope", "review")
        headers = {"Authorization": f"Bearer {issued['token']}"}
        for lot in (range(subjects // 10), range(subjects // 10, subjects)):
            home.remember("default", flips(lot))
            home.sql("vacuum analyze")
            sizes += home.sql("select count(*) from decisions")[0]
            with httpx2.Client(base_url=up["url"], headers=headers, trust_env=False, timeout=60) as http:
                figures.append(measure(home, http))
    print(f"median at {sizes[0]:,} and at {sizes[1]:,} decisions")
    for name, slow in figures[1].items():
        print(f"  {name}: {figures[0][name] * 1000:.0f} ms, {slow * 1000:.0f} ms ({slow / figures[0][name]:.2f}×)")


if __name__ == "__main__":
    main()
