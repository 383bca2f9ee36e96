"""The `factfold` program."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from factfold.cli import (
    backups,
    conflicts,
    consolidation,
    evaluation,
    exports,
    facts,
    imports,
    privacy,
    reextraction,
    refused,
    retry,
    rulings,
    search,
    services,
    status,
    tenants,
    tokens,
    webhooks,
)
from factfold.cli.failures import reported

app = typer.Typer(
    help="Chat turns in; versioned facts and a conflict log out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    *(services, status, retry, backups, tenants),
    *(imports, refused, exports, reextraction, evaluation),
    *(facts, search, consolidation, conflicts, rulings, privacy),
):
    app.add_typer(module.app)
app.add_typer(tokens.app, name="token")
app.add_typer(webhooks.app, name="webhook")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"factfold {version('factfold')}")
        raise typer.Exit


@app.callback()
def _program_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the release and exit.")] = False,
) -> None:
    pass


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with reported():
        app()


if __name__ == "__main__":
    run()
