"""A claim as an English sentence, for the entailment model."""

import tomllib
from collections.abc import Callable, Sequence

from pipeline.entailment.model import Inference
from pipeline.extraction.prompting import read_prompt

Judge = Callable[[Sequence[tuple[str, str]]], list[Inference]]

_TEMPLATES: dict[str, str] = tomllib.loads(read_prompt("statements.toml"))


def statement(key: str, value: str, about: str | None = None) -> str:
    """In the first person, unless it is about someone else."""
    forms = (
        {"I": about, "my": f"{about}'s", "am": "is", "s": "s"} if about else {"I": "I", "my": "My", "am": "am", "s": ""}
    )
    return _TEMPLATES.get(key, "{my} {key} is {value}.").format(key=key.replace("_", " "), value=value, **forms)
