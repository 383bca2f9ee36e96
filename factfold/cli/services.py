"""Commands that start, stop, set up and check the services."""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.database import NoInstallation, open_database, require_home
from factfold.cli.every_tenant import NamedTenant
from factfold.cli.failures import FAILED
from factfold.cli.options import Json, Tenant
from factfold.cli.output import counted, result, say, tell, write_json

SERVER_CONNECTIONS = 12
# A request waits this long for a thread that computes, such as an erasure, at each of its steps. The default is 5 ms.
THREAD_SWITCH_SECONDS = 0.0001

app = typer.Typer()


@app.command()
def up(tenant: Tenant = "default", json: Json = False) -> None:
    """Start the database, Redis, the workers, the API and the console, in the background."""
    from factfold.cli.models import prepare_models
    from factfold.embedded import home
    from factfold.embedded.api import api_url
    from factfold.embedded.console_token import console_token
    from factfold.embedded.postgres import ensure_postgres
    from factfold.embedded.redis import ensure_usable_redis
    from factfold.embedded.worker_group import start_workers
    from pipeline.models.store import ModelUnavailable
    from workers.settings import Settings

    settings = Settings()
    with open_database() as database, database.connection() as connection:
        token = console_token(settings, connection, tenant)
    broker = ensure_usable_redis(settings, ensure_postgres(settings))
    try:
        prepare_models(settings)
    except ModelUnavailable as error:
        tell(f"{error}. Turns are stored meanwhile, and read once the model is there.", "red")
    model = start_workers(settings).destination
    running, url = home.running(settings), api_url(settings)
    console = f"{url}/console/?token={token}"
    row = {"url": url, "console_url": console, "home": str(settings.home), "running": running, "model": model}
    row |= {} if settings.redis_url else {"broker_url": broker}
    result(row, f"Running in {settings.home}: {', '.join(running)}. {model} The API is at {url}.", json)
    if not json:
        say(f"This link signs you in to the console: {console}")
        if not settings.redis_url:
            say(f"A bot's Celery app can send turns to this broker: {broker}")


@app.command()
def down(tenant: Tenant = "default", json: Json = False) -> None:
    """Stop everything that Factfold started. The data stays."""
    from factfold.embedded import home
    from workers.settings import Settings

    stopped = home.stop_all(Settings())
    result({"stopped": stopped}, f"Stopped: {', '.join(stopped)}." if stopped else "Nothing was running.", json)


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Default: FACTFOLD_HTTP_HOST, or loopback.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: FACTFOLD_HTTP_PORT, or 8642.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Run the HTTP server alone, in the foreground."""
    import structlog

    from factfold.embedded.redis import ensure_redis
    from factfold.embedded.upgrade import open_migrated
    from factfold.http.app import server_for
    from factfold.http.services import Services
    from workers.logs import configure_logging
    from workers.model_choice import destination
    from workers.settings import DEFAULT_HTTP_PORT, Settings

    settings = Settings()
    configure_logging(settings.log_level)
    structlog.get_logger().info(destination(settings))
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with open_migrated(settings, SERVER_CONNECTIONS) as database:
        services = Services(settings.model_copy(update={"redis_url": ensure_redis(settings)}), database)
        server_for(services, host or settings.http_host, port or settings.http_port or DEFAULT_HTTP_PORT).run()


@app.command()
def download(
    folder: Annotated[Path | None, typer.Argument(help="Fill this folder, for FACTFOLD_MODELS elsewhere.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Get the local models now, so that nothing waits for them later."""
    from factfold.cli.models import prepare_models
    from pipeline.models.reranker import Reranker
    from pipeline.models.store import ModelStore
    from pipeline.models.token_counter import TokenCounter
    from workers.factories import build_embedder
    from workers.settings import Settings

    settings = Settings()
    with tempfile.TemporaryDirectory() as empty_cache:
        store = ModelStore(Path(empty_cache), folder.resolve(), fills_folder=True) if folder else settings.model_store
        prepare_models(settings, store)
        if not settings.embedder.startswith("openai:") and (embedder := build_embedder(settings, store)):
            embedder.embed(["ok"])
        Reranker(store).relevance("ok", ["ok"])
        TokenCounter(store, tell).prepare()
    place = store.folder if folder else store.cache
    advice = " Copy it to the other machine, and name it there in FACTFOLD_MODELS." if folder else ""
    result({"folder": str(place)}, f"The models are in {place}.{advice}", json)


@app.command()
def migrate(
    check: Annotated[bool, typer.Option("--check", help="Change nothing, and exit 1 if a migration is due.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Bring the database up to this release. Only the embedded one is migrated without this."""
    from factfold.embedded.postgres import ensure_postgres
    from factfold.embedded.upgrade import open_migrated
    from storage.connection import WatchedConnection
    from storage.migrate import SCRIPTS, due_migrations
    from storage.requirements import check_server
    from workers.settings import Settings

    if check:
        try:
            require_home()
        except NoInstallation as missing:
            result({"up_to_date": False, "due": sorted(SCRIPTS)}, f"Every migration is due: {missing.found}.", json)
            raise typer.Exit(FAILED) from None
        with WatchedConnection.open(ensure_postgres(Settings())) as connection:
            check_server(connection)
            due = due_migrations(connection)
        if due:
            sentence = f"{counted(len(due), 'migration')} due. `factfold migrate` brings the database up to date."
            result({"up_to_date": False, "due": due}, sentence, json)
            raise typer.Exit(FAILED)
    else:
        open_migrated(Settings(), is_asked=True).close()
    result({"up_to_date": True}, "The database is up to date.", json)


@app.command()
def doctor(tenant: NamedTenant = None, json: Json = False) -> None:
    """Name what is wrong in any tenant, and what to do about it."""
    from factfold.cli.diagnosis import diagnose

    checks = diagnose(tenant)
    if json:
        write_json(asdict(each) | {"ok": each.advice is None} for each in checks)
    else:
        for each in checks:
            mark, style = ("WRONG", "red") if each.advice else ("ok", "")
            say(f"{mark:6}{each.check}: {each.found}. {each.advice or ''}".rstrip(), style)
    raise typer.Exit(FAILED if any(each.advice for each in checks) else 0)


def other_language_sentence(turns: int) -> str:
    return (
        f"{counted(turns, 'turn')} stored but not read, as the embedded reader knows only English. "
        "To read them, set FACTFOLD_LLM_BASE_URL to a hosted model and run `factfold reextract --apply`."
    )
