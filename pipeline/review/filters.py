"""The conflict log's filters, from what was typed on the command line, in a URL or in the console."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from conflict.catalogue import key_name
from conflict.decisions import RULES, Outcome
from pipeline.records.times import asked_close, asked_time
from pipeline.text.cleaning import clean
from storage import tenants
from storage.conflict_log import Filter
from storage.reading import Ambiguous, Reader, UnknownName

OUTCOMES = (*map(str, Outcome), "void")


def log_filter(
    reader: Reader, typed: Mapping[str, str | None], *, only_open: bool = False
) -> tuple[Filter, dict[str, str]]:
    """Parse what was typed into a filter, and say what is wrong with each field that could not be read."""

    def channel(name: str) -> str:
        if (found := reader.channel_called(name)) is None:
            raise ValueError("No channel that you may read here has this name or id.")
        return found

    readers: dict[str, Callable[[str], Any]] = {
        "subject": reader.subject_called,
        "key": lambda key: tenants.catalogue(reader.connection, reader.tenant).canonical(key_name(key)),
        "outcome": _one_of(OUTCOMES),
        "rule": _one_of(RULES),
        "said_in": channel,
        "since": asked_time,
        "until": asked_close,
    }
    fields, faults = {}, {}
    for name, read in readers.items():
        try:
            if text := clean(typed.get(name) or "").strip():
                fields[name] = read(text)
        except (ValueError, Ambiguous, UnknownName) as error:
            faults[name] = str(error)
    if "since" in fields and "until" in fields and fields["until"] < fields["since"]:
        faults["until"] = "This is before the start."
    return Filter(only_open=only_open, **fields), faults


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def chosen(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"Choose one of {', '.join(choices)}.")
        return text.lower()

    return chosen
