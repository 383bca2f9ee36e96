"""Templates, and the filters that they use. Everything is escaped unless a filter here builds the markup."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from conflict.claims import CHANNEL_SUBJECT
from pipeline.read.links import link_to
from pipeline.review.rulings import ANALYST, version_of
from storage.consolidations import trouble

ROOT = "/console"

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def rendered(template: str, status: int = 200, /, **content: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(content), status)


def _sentence(text: str) -> Markup:
    """Wrap a sentence's quoted values in <bdi>, so that right-to-left ones do not reorder it."""
    parts = re.split(r"(?<=“)(.*?)(?=”)", text, flags=re.DOTALL)
    return Markup().join(Markup("<bdi>{}</bdi>").format(part) if odd % 2 else part for odd, part in enumerate(parts))


def _with_commands(text: str) -> Markup:
    """Set what a message has in backticks as code."""
    parts = re.split(r"`(.+?)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if odd % 2 else part for odd, part in enumerate(parts))


@pass_context
def _named(context: Context, row: Mapping[str, Any], column: str) -> Markup:
    name = row.get(f"{column}_name") or row[column]
    if column in ("subject", "speaker") and name.startswith(CHANNEL_SUBJECT):
        name = context["channel_label"](name.removeprefix(CHANNEL_SUBJECT)) or name
    return Markup("<bdi>{}</bdi>").format(
        f"{name.removeprefix(ANALYST)} (analyst)" if name.startswith(ANALYST) else name
    )


def _age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    unit, count = next(((unit, int(seconds // size)) for unit, size in _UNITS if seconds >= size), ("second", 0))
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


_templates = Environment(
    loader=PackageLoader("factfold.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["root"] = ROOT
_templates.filters |= {
    "day": lambda moment: f"{moment:%Y-%m-%d}" if moment else "",
    "minute": lambda moment: f"{moment:%Y-%m-%d %H:%M}",
    "number": lambda count: f"{count:,}",
    "words": lambda name: name.replace("_", " "),
    "age": _age,
    "commands": _with_commands,
    "named": _named,
    "original": link_to,
    "sentence": _sentence,
    "trouble": trouble,
    "version": version_of,
}
