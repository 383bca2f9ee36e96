"""The checks that `doctor` runs. Each says what it found, and what to do if that is wrong."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import psycopg
import redis

from conflict.catalogue import Catalogue
from factfold.cli.backlog import NO_CLAIMS
from factfold.cli.database import open_database
from factfold.cli.model_trial import FULL_BATCH, KNOWN_FACTS, missed_facts
from factfold.cli.output import counted
from factfold.embedded import home
from factfold.embedded.errors import ServiceError
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.tagger.model import Tagger
from pipeline.extract.tagger.passages import Passage
from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.store import ModelUnavailable
from storage import indexing, metrics, providers, queue, tenants
from storage.catalogue import with_additions
from storage.database import Connection
from storage.migrate import SchemaTooNew
from workers.factories import build_embedder, build_llm
from workers.model_choice import chosen_model
from workers.settings import Settings

LEAST_FREE_BYTES = 10**9
SWEEP_OVERDUE_SECONDS = 30
BACKLOG_OLD_SECONDS = 900
PROBE_SECONDS = 15

_FIT_THE_MODEL = (
    "Give the server a larger context, lower FACTFOLD_PACK_TOKENS, raise FACTFOLD_LLM_MAX_TOKENS or "
    "FACTFOLD_LLM_TIMEOUT, or choose a stronger model."
)


@dataclass(frozen=True)
class Check:
    check: str
    found: str
    advice: str | None = None
    """What to do about it, or None if all is well."""


@dataclass
class _Tenant:
    """What the model's checks need to know of a tenant. The defaults stand if Postgres is away."""

    name: str
    catalogue: Catalogue = field(default_factory=with_additions)
    instructions: str = ""
    gives_no_claims: bool = False


def diagnose(name: str) -> list[Check]:
    settings, tenant = Settings(), _Tenant(name)
    checks = [*_database(settings, tenant), _redis(settings)]
    checks += [_tagger(settings)] if settings.uses_embedded_model else _hosted_model(settings, tenant)
    return [*checks, _embedder(settings), *_disk(settings)]


def _database(settings: Settings, tenant: _Tenant) -> Iterator[Check]:
    try:
        with open_database() as database, database.connection() as connection:
            server = metrics.versions(connection)
            risk = None if server["is_durable"] else "Turn fsync and synchronous_commit on, or a crash can lose turns."
            yield Check("Postgres", f"version {server['postgres']}, with pgvector {server['pgvector']}", risk)
            yield from _work(settings, connection, tenant.name)
            tenant.catalogue, tenant.instructions = tenants.prompt_settings(connection, tenant.name)
            tenant.gives_no_claims = providers.gives_no_claims(connection, tenant.name)
    except SchemaTooNew as error:
        yield Check("Postgres", str(error), "Every process needs the same release.")
    except ServiceError as error:
        yield Check("Postgres", str(error), f"See the logs in {settings.home / 'logs'}.")
    except psycopg.Error as error:
        advice = "Check FACTFOLD_DATABASE_URL, that the server is up and has pgvector, and that its role may create it."
        yield Check("Postgres", error.diag.message_primary or str(error).partition("\n")[0], advice)


def _work(settings: Settings, connection: Connection, tenant: str) -> Iterator[Check]:
    gauges, backlog = metrics.read(connection), queue.backlog(connection, [tenant])
    pending = f"{counted(backlog.pending, 'turn')} pending"
    if gauges["sweep_age_seconds"] is None or gauges["sweep_age_seconds"] > SWEEP_OVERDUE_SECONDS:
        is_needed = backlog.pending or settings.redis_url or "api" in home.running(settings)
        advice = "Run `factfold up` or `factfold drain`, or start beat and a worker for factfold.control."
        yield Check("workers", f"none is sweeping; {pending}", advice if is_needed else None)
    elif gauges["backlog_age_seconds"] > BACKLOG_OLD_SECONDS:
        advice = "Unless a backfill is running, add a worker for factfold.extract, or raise FACTFOLD_CONCURRENCY."
        yield Check("workers", f"{pending}, for up to {gauges['backlog_age_seconds'] / 60:,.0f} minutes", advice)
    else:
        yield Check("workers", f"sweeping; {pending}")
    for outage in providers.outages(connection):
        mend = (
            "Mend the key, the quota or the model's settings" if outage.needs_person else "It is tried again by itself"
        )
        yield Check("pause", f"{outage.provider}: {outage.reason}", f"{mend}; `factfold drain` tries it now.")
    if backlog.parked:
        yield Check(
            "parked", counted(backlog.parked, "turn"), "`factfold status` says why, and `factfold retry` retries."
        )
    if tenants.budget(connection, tenant).is_spent:
        yield Check("budget", "today's tokens are spent", "Wait for midnight UTC, or raise `tenant --daily-tokens`.")
    if gauges["tenants_not_consolidated"]:
        missed = f"{counted(gauges['tenants_not_consolidated'], 'tenant')} without one for two days"
        yield Check("consolidation", missed, "See `factfold reports`, and run `factfold consolidate`.")
    stored_model = indexing.embedding_model_of(connection, tenant)
    if settings.embedder != "none" and stored_model not in (None, settings.embedder):
        yield Check("vectors", f"made by {stored_model}", "Run `factfold index`, or set FACTFOLD_EMBEDDER back.")


def _redis(settings: Settings) -> Check:
    if not settings.redis_url:
        return Check(
            "Redis", "embedded, and " + ("running" if "redis" in home.running(settings) else "started when needed")
        )
    try:
        with redis.Redis.from_url(settings.redis_url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return Check("Redis", str(error).rstrip("."), "Check FACTFOLD_REDIS_URL. Nothing is lost meanwhile.")
    return Check("Redis", "it answers")


def _hosted_model(settings: Settings, tenant: _Tenant) -> Iterator[Check]:
    """Try the model with the default prompt and then with the tenant's, so that a failure has the right scope."""
    provider = chosen_model(settings).provider
    try:
        with closing(build_llm(settings.model_copy(update={"llm_timeout": PROBE_SECONDS}))) as llm, suppress(BadReply):
            llm.complete([{"role": "user", "content": "Say ok."}], max_tokens=16)
    except ProviderDown as error:
        yield Check("model", str(error), "Check the FACTFOLD_LLM_ settings, and the provider's account.")
        return
    flaw = _flaw(settings, with_additions(), "", must_find=True)
    if flaw:
        yield Check("model", f"{provider}: {flaw}", _FIT_THE_MODEL)
    else:
        yield Check("model", f"{provider} finds the known facts in a full pack")
    has_own_prompt = tenant.instructions or tenant.catalogue != with_additions()
    # Instructions may well rule the known facts out.
    if (
        not flaw
        and has_own_prompt
        and (flaw := _flaw(settings, tenant.catalogue, tenant.instructions, must_find=False))
    ):
        advice = "Shorten or reword `tenant --instructions` or the keys, then run `factfold retry`."
        yield Check("instructions", f"with this tenant's instructions and keys, {flaw}", advice)
    if tenant.gives_no_claims:
        advice = "Once the model is mended, `factfold reextract --apply` reads them again."
        yield Check("replies", NO_CLAIMS, advice if flaw else None)


def _flaw(settings: Settings, catalogue: Catalogue, instructions: str, *, must_find: bool) -> str | None:
    try:
        with closing(build_llm(settings)) as llm:
            missed = missed_facts(Extractor(HostedReader(llm)), settings.pack_tokens, catalogue, instructions)
    except (BadReply, ProviderDown) as failure:
        return failure.reason
    if missed and must_find:
        return f"it missed {len(missed)} of the {len(KNOWN_FACTS)} known facts in a full pack"
    return None


def _tagger(settings: Settings) -> Check:
    tagger = Tagger(settings.model_store)
    try:
        tagger.score([Passage("ok")])
    except ModelUnavailable as error:
        return Check("model", str(error), "Turns are stored meanwhile.")
    return Check("model", f"{tagger.name}, embedded, answers")


def _embedder(settings: Settings) -> Check:
    try:
        if (embedder := build_embedder(settings)) is None:
            return Check("embedder", "none")
        vectors = embedder.embed(FULL_BATCH if isinstance(embedder, HostedEmbedder) else ["ok"])
        limit = f", {embedder.texts_at_once} texts a request" if embedder.texts_at_once < len(vectors) else ""
        return Check("embedder", f"{embedder.model}, {vectors.shape[1]} dimensions{limit}")
    except ModelUnavailable as error:
        return Check("embedder", str(error), "Check FACTFOLD_EMBEDDER. Search goes by words alone meanwhile.")


def _disk(settings: Settings) -> Iterator[Check]:
    if not settings.database_url and settings.home.exists():
        free = shutil.disk_usage(settings.home).free
        advice = "Free some: on a full disk Postgres refuses turns, and may stop." if free < LEAST_FREE_BYTES else None
        yield Check("disk", f"{free / 1e9:,.1f} GB free for {settings.home}", advice)
