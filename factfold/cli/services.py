"""`up`, `migrate`, `down` and `status`."""

from dataclasses import asdict

from factfold.cli.access import open_database
from factfold.cli.output import counted, minute, result, say, table, write_json
from factfold.cli.tenancy import budget_sentence
from factfold.embedded import home
from factfold.embedded.api import api_url
from factfold.embedded.console_token import console_token
from factfold.embedded.crew import start_crew
from pipeline.entailment.model import ensure_entailment_model
from storage import providers, queue, reading, tenants
from workers.model_choice import chosen_embedding_server, chosen_model
from workers.settings import Settings

PARKED_SHOWN = 10


def destination(settings: Settings) -> str:
    kind, _, name = settings.embedder.partition(":")
    servers = [] if settings.uses_embedded_model else [chosen_model(settings)]
    servers += [chosen_embedding_server(settings, name)] if kind == "openai" else []
    if not servers:
        return "Chat text stays on this machine, with the embedded model."
    return f"Chat text is sent to {' and '.join(server.provider for server in servers)}."


def fetch_checker(settings: Settings) -> None:
    """Here and not in a worker, so that the first download shows its progress."""
    if settings.entailment:
        ensure_entailment_model(settings.cache)


def up(tenant: str, as_json: bool) -> None:
    settings = Settings()
    sentence = destination(settings)
    with open_database(settings) as database, database.connection() as connection:
        token = console_token(settings, connection, tenant)
    fetch_checker(settings)
    crew = start_crew(settings, sentence)
    running = home.running(settings)
    url = api_url(settings)
    console = f"{url}/console/?token={token}"
    row = {
        "url": url,
        "console_url": console,
        "home": str(settings.home),
        "running": running,
        "model": crew.destination,
    }
    result(row, f"Running in {settings.home}: {', '.join(running)}. {crew.destination} The API is at {url}.", as_json)
    if not as_json:
        say(f"This link signs you in to the console: {console}")


def migrate(as_json: bool) -> None:
    open_database(Settings()).close()
    result({"up_to_date": True}, "The database is up to date.", as_json)


def down(as_json: bool) -> None:
    stopped = home.stop_all(Settings())
    result({"stopped": stopped}, f"Stopped: {', '.join(stopped)}." if stopped else "Nothing was running.", as_json)


def status(tenant: str, as_json: bool) -> None:
    settings = Settings()
    with open_database(settings) as database, database.connection() as connection:
        totals = reading.totals(connection, tenant)
        outages = providers.outages(connection)
        parked = reading.parked_turns(connection, tenant, PARKED_SHOWN)
        budget, deferred = tenants.budget(connection, tenant), queue.deferred(connection, [tenant])
    running = home.running(settings)
    if as_json:
        held_up = {"paused": list(map(asdict, outages)), "first_parked": parked, "deferred": deferred}
        write_json([totals | held_up | asdict(budget) | {"budget_spent": budget.is_spent, "running": running}])
        return
    table([name.replace("_", " ") for name in totals], [[f"{count:,}" for count in totals.values()]])
    say(f"Running here: {', '.join(running) or 'nothing'}.")
    if budget.daily_tokens is not None:
        say(budget_sentence(tenant, budget), "yellow" if budget.is_spent else "")
    if totals["pending"] > deferred and "worker" not in running:
        say("`factfold drain` processes what is pending; `factfold up` keeps doing so.")
    for outage in outages:
        say(f"Paused since {minute(outage.failing_from)} UTC: {outage.provider}: {outage.reason}.", "yellow")
    if parked:
        say(f"{counted(totals['parked'], 'turn')} parked; `factfold retry` puts them back.", "yellow")
        table(("channel", "turn", "cause"), ((row["channel"], row["id"], row["error"]) for row in parked))
