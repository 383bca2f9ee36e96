"""Reads the training turns. As a program, it names every faulty line of the files given."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.extraction.labels import NOTHING, Label, request

_EXAMPLE = re.compile(r"(?:(?P<kind>[QP]): (?P<context>.+?) \|\| )?(?P<text>.+) => (?P<labels>.+)")


@dataclass(frozen=True)
class Example:
    text: str
    question: str | None
    earlier: str | None
    labels: tuple[Label, ...]

    @property
    def prompt(self) -> str:
        return request(self.text, question=self.question, earlier=self.earlier)


def parse(line: str) -> Example:
    match = _EXAMPLE.fullmatch(line)
    if match is None:
        raise ValueError("not `message => labels`")
    written = [] if match["labels"] == NOTHING else match["labels"].split(" ; ")
    labels = tuple(_label(each, f"{match['context'] or ''}\n{match['text']}") for each in written)
    question, earlier = (match["context"] if match["kind"] == kind else None for kind in "QP")
    return Example(match["text"], question, earlier, labels)


def _label(written: str, source: str) -> Label:
    label = Label.parse(written)
    if label is None or not (label.value or label.mark == "end"):
        raise ValueError(f"not a label: {written}")
    if label.key == "reply_length" and label.value not in ("short", "long", ""):
        raise ValueError("reply_length is short or long")
    copied = (None if label.key == "reply_length" else label.value, label.about, label.time, label.wrong)
    for part in filter(None, copied):
        if part not in source:
            raise ValueError(f"not copied letter for letter: {part}")
    return label


def read(path: Path) -> list[Example]:
    return [parse(line) for _, line in _lines(path)]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((n, line.strip()) for n, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1) if line.strip())


def main() -> None:
    good = bad = 0
    for path in map(Path, sys.argv[1:]):
        for number, line in _lines(path):
            try:
                parse(line)
                good += 1
            except ValueError as error:
                bad += 1
                print(f"{path}:{number}: {error}: {line}")
    print(f"{good} good, {bad} faulty")
    sys.exit(bad > 0)


if __name__ == "__main__":
    main()
