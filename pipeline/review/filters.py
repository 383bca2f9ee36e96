"""The conflict log's filters, from what was typed on the command line, in a URL or in the console."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from conflict.catalogue import key_name
from conflict.decisions import RULES, Outcome
from pipeline.records.times import asked_close, asked_time
from pipeline.text.cleaning import clean
from storage import tenants
from storage.conflict_log import COUNTED_BY, Filter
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

    def subject(name: str) -> str | None:
        found = reader.channel_called(name) if name.startswith("#") else None
        return f"channel:{found}" if found else reader.subject_called(name)

    readers: dict[str, Callable[[str], Any]] = {
        "subject": subject,
        "key": lambda key: tenants.catalogue(reader.connection, reader.tenant).canonical(key_name(key)),
        "outcome": _one_of(OUTCOMES),
        "rule": _one_of(RULES),
        "extractor": str,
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
    return Filter(only_open=only_open, granted=reader.granted, **fields), faults


def counted_fields(typed: str) -> list[str]:
    """Parse a list such as `key,week`. Raises ValueError."""
    fields = list(dict.fromkeys(name.strip().lower() for name in typed.split(",")))
    if not set(fields) <= set(COUNTED_BY):
        raise ValueError(f"Choose from {', '.join(COUNTED_BY)}, with commas between.")
    return fields


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def chosen(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"Choose one of {', '.join(choices)}.")
        return text.lower()

    return chosen
