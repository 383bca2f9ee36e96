"""Print the benchmark's figures beside their targets."""

import argparse
import sys
from pathlib import Path

from evals.bench import acknowledging, beside_mem0, cost, live, scaling, slow_model, waiting_tenants
from evals.bench.chat import exported, made_up
from evals.bench.figure import print_table

USUAL_PARTS = ("cost", "mem0", "turns", "claims", "live")
OTHER_PARTS = ("waiting", "neighbour", "one-slot", "slow-model", "acknowledging")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(USUAL_PARTS)} by default; also {', '.join(OTHER_PARTS)}")
    parser.add_argument("--export", type=Path, help="use this export in place of made-up chat")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes of the default parts by this")
    parser.add_argument("--mem0", type=Path, default=Path(".venv-mem0/bin/python"), help="a Python that has mem0ai")
    parser.add_argument("--chart", type=Path, help="write an SVG of the comparison with mem0 here")
    asked = parser.parse_args()
    if unknown := {*asked.parts} - {*USUAL_PARTS, *OTHER_PARTS}:
        parser.error(f"there is no part {min(unknown)}")
    chat = exported(asked.export) if asked.export else made_up

    def scaled(size: int) -> int:
        return round(size * float(asked.scale))

    parts = {
        "cost": lambda: cost.figures(chat(sys.maxsize if asked.export else scaled(cost.TURNS))),
        "mem0": lambda: beside_mem0.figures(chat(scaled(beside_mem0.TURNS)), asked.mem0.absolute(), asked.chart),
        "turns": lambda: scaling.of_turns(chat, scaled(scaling.TURNS)),
        "claims": lambda: scaling.of_claims(chat, scaled(scaling.CLAIMS)),
        "live": lambda: live.figures(chat(scaled(live.TURNS)), scaled(live.TURNS), scaled(live.CORRECTIONS)),
        "waiting": lambda: waiting_tenants.figures(scaled(waiting_tenants.TENANTS)),
        "neighbour": lambda: live.figures(
            chat(scaled(live.TURNS)), scaled(2 * live.TURNS), scaled(live.CORRECTIONS), of_another=True
        ),
        "one-slot": scaling.of_one_slot,
        "slow-model": slow_model.figures,
        "acknowledging": acknowledging.figures,
    }
    print_table(parts[name]() for name in asked.parts or USUAL_PARTS)


if __name__ == "__main__":
    main()
