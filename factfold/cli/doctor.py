"""`doctor`: name what is wrong, and what to do."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass

import psycopg
import redis
import typer

from factfold.cli.access import open_database
from factfold.cli.failures import FAILED
from factfold.cli.output import counted, say, write_json
from factfold.embedded import home
from factfold.embedded.errors import ServiceError
from pipeline.llm import BadReply, ProviderDown
from pipeline.local_models.files import ModelUnavailable
from storage import indexing, providers, queue, tenants, vitals
from storage.database import Connection
from storage.migrate import SchemaTooNew
from workers.model_choice import chosen_model
from workers.policies import build_embedder, build_llm
from workers.settings import Settings, SettingsError

LEAST_FREE_BYTES = 10**9
SWEEP_OVERDUE_SECONDS = 30
BACKLOG_OLD_SECONDS = 900
PROBE_SECONDS = 15


@dataclass(frozen=True)
class Finding:
    check: str
    found: str
    advice: str | None = None
    """None if all is well."""


def doctor(tenant: str, as_json: bool) -> None:
    settings = Settings()
    findings = [*_database(settings, tenant), _redis(settings), _model(settings), _embedder(settings), *_disk(settings)]
    if as_json:
        write_json(asdict(finding) | {"ok": finding.advice is None} for finding in findings)
    for finding in findings if not as_json else ():
        mark, style = ("WRONG", "red") if finding.advice else ("ok", "")
        say(f"{mark:6}{finding.check}: {finding.found}. {finding.advice or ''}".rstrip(), style)
    raise typer.Exit(FAILED if any(finding.advice for finding in findings) else 0)


def _database(settings: Settings, tenant: str) -> Iterator[Finding]:
    try:
        with open_database(settings) as database, database.connection() as connection:
            server = vitals.versions(connection)
            risk = None if server["is_durable"] else "Turn fsync and synchronous_commit on, or a crash can lose turns."
            yield Finding("Postgres", f"version {server['postgres']}, with pgvector {server['pgvector']}", risk)
            yield from _work(settings, connection, tenant)
    except SchemaTooNew as error:
        yield Finding("Postgres", str(error), "Every process needs the same release.")
    except ServiceError as error:
        yield Finding("Postgres", str(error), f"See the logs in {settings.home / 'logs'}.")
    except psycopg.Error as error:
        advice = "Check FACTFOLD_DATABASE_URL, that the server is up and has pgvector, and that its role may create it."
        yield Finding("Postgres", error.diag.message_primary or str(error).partition("\n")[0], advice)


def _work(settings: Settings, connection: Connection, tenant: str) -> Iterator[Finding]:
    signs, backlog = vitals.read(connection), queue.backlog(connection, [tenant])
    pending = f"{counted(backlog.pending, 'turn')} pending"
    if signs["sweep_age_seconds"] is None or signs["sweep_age_seconds"] > SWEEP_OVERDUE_SECONDS:
        is_needed = backlog.pending or settings.redis_url or "api" in home.running(settings)
        advice = "Run `factfold up` or `factfold drain`, or start beat and a worker for factfold.control."
        yield Finding("workers", f"none is sweeping; {pending}", advice if is_needed else None)
    elif signs["backlog_age_seconds"] > BACKLOG_OLD_SECONDS:
        advice = "Unless a backfill is running, add a worker for factfold.extract, or raise FACTFOLD_CONCURRENCY."
        yield Finding("workers", f"{pending}, for up to {signs['backlog_age_seconds'] / 60:,.0f} minutes", advice)
    else:
        yield Finding("workers", f"sweeping; {pending}")
    for outage in providers.outages(connection):
        mend = "Mend the key, the quota or the model's name" if outage.needs_person else "It is tried again by itself"
        yield Finding("pause", f"{outage.provider}: {outage.reason}", f"{mend}; `factfold drain` tries it now.")
    if backlog.parked:
        yield Finding(
            "parked", counted(backlog.parked, "turn"), "`factfold status` says why, and `factfold retry` retries."
        )
    if tenants.budget(connection, tenant).is_spent:
        yield Finding("budget", "today's tokens are spent", "Wait for midnight UTC, or raise `tenant --daily-tokens`.")
    if signs["tenants_not_consolidated"]:
        missed = f"{counted(signs['tenants_not_consolidated'], 'tenant')} without one for two days"
        yield Finding("consolidation", missed, "See `factfold reports`, and run `factfold consolidate`.")
    if settings.embedder != "none" and (space := indexing.space_of(connection, tenant)) not in (
        None,
        settings.embedder,
    ):
        yield Finding("vectors", f"made by {space}", "Run `factfold index`, or set FACTFOLD_EMBEDDER back.")


def _redis(settings: Settings) -> Finding:
    if not settings.redis_url:
        return Finding(
            "Redis", "embedded, and " + ("running" if "redis" in home.running(settings) else "started when needed")
        )
    try:
        with redis.Redis.from_url(settings.redis_url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return Finding("Redis", str(error).rstrip("."), "Check FACTFOLD_REDIS_URL. Nothing is lost meanwhile.")
    return Finding("Redis", "it answers")


def _model(settings: Settings) -> Finding:
    if settings.uses_embedded_model:
        return Finding("model", "embedded, and started with the workers")
    try:
        with closing(build_llm(settings.model_copy(update={"llm_timeout": PROBE_SECONDS}))) as llm:
            llm.complete([{"role": "user", "content": "Say ok."}], max_tokens=16)
    except (ProviderDown, SettingsError) as error:
        return Finding("model", str(error), "Check FACTFOLD_LLM_BASE_URL, FACTFOLD_LLM_MODEL and FACTFOLD_LLM_API_KEY.")
    except BadReply:
        pass  # It did answer.
    return Finding("model", f"{chosen_model(settings).provider} answers")


def _embedder(settings: Settings) -> Finding:
    try:
        embedder = build_embedder(settings)
        return Finding(
            "embedder", f"{embedder.space}, {embedder.embed(['ok']).shape[1]} dimensions" if embedder else "none"
        )
    except (ModelUnavailable, SettingsError) as error:
        return Finding("embedder", str(error), "Check FACTFOLD_EMBEDDER. Search goes by words alone meanwhile.")


def _disk(settings: Settings) -> Iterator[Finding]:
    if not settings.database_url and settings.home.exists():
        free = shutil.disk_usage(settings.home).free
        advice = "Free some: on a full disk Postgres refuses turns, and may stop." if free < LEAST_FREE_BYTES else None
        yield Finding("disk", f"{free / 1e9:,.1f} GB free for {settings.home}", advice)
