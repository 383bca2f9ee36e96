"""The `factfold` program."""

import sys

import typer

from factfold.cli.commands import privacy, reading, retrieval, reviewing, running, tokens, writing

app = typer.Typer(
    help="Chat turns in; versioned facts and a conflict log out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (running, writing, reading, retrieval, reviewing, privacy):
    app.add_typer(group.app)
app.add_typer(tokens.app, name="token")


def run() -> None:
    from factfold.cli.failures import reported

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with reported():
        app()


if __name__ == "__main__":
    run()
