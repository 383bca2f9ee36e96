"""The checks that `doctor` runs. Each says what it found, and what to do if that is wrong."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import psycopg

from conflict.catalogue import Catalogue
from factfold.cli.backlog import NO_CLAIMS
from factfold.cli.database import NoInstallation, open_database
from factfold.cli.every_tenant import some_of
from factfold.cli.failures import postgres_cause
from factfold.cli.model_trial import FULL_BATCH, KNOWN_FACTS, missed_facts
from factfold.cli.output import counted
from factfold.cli.work_checks import Check, check_work
from factfold.embedded import home
from factfold.embedded.errors import ServiceError
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.tagger.model import Tagger
from pipeline.extract.tagger.passages import Passage
from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.store import ModelUnavailable
from storage import metrics, providers, tenants
from storage.catalogue import with_additions
from storage.connection import ReadOnly
from storage.migrate import SchemaTooNew
from storage.requirements import UnfitDatabase
from workers import broker
from workers.celery import make_app
from workers.factories import build_embedder, build_llm
from workers.model_choice import chosen_model
from workers.settings import Settings

LEAST_FREE_BYTES = 10**9
PROBE_SECONDS = 15

_FIT_THE_MODEL = (
    "Give the server a larger context, lower FACTFOLD_PACK_TOKENS, raise FACTFOLD_LLM_MAX_TOKENS or "
    "FACTFOLD_LLM_TIMEOUT, or choose a stronger model."
)


@dataclass
class _Tenant:
    """What the model's checks need to know of a tenant. The defaults stand if Postgres is away."""

    name: str | None
    """None for all tenants. The model is then tried with the default tenant's prompt."""
    catalogue: Catalogue = field(default_factory=with_additions)
    instructions: str = ""
    without_claims: list[str] = field(default_factory=list)
    """The tenants for which the model has long given no claim."""


def diagnose(name: str | None) -> list[Check]:
    settings, tenant = Settings(), _Tenant(name)
    checks = [*_database(settings, tenant), _redis(settings)]
    checks += [_tagger(settings)] if settings.uses_embedded_model else _hosted_model(settings, tenant)
    return [*checks, _embedder(settings), *_disk(settings)]


def _database(settings: Settings, tenant: _Tenant) -> Iterator[Check]:
    try:
        with open_database(tenant.name or "default") as database, database.connection() as connection:
            database.check_writable()
            server = metrics.versions(connection)
            risk = None if server["is_durable"] else "Turn fsync and synchronous_commit on, or a crash can lose turns."
            yield Check("Postgres", f"version {server['postgres']}, with pgvector {server['pgvector']}", risk)
            yield from check_work(settings, connection, tenant.name)
            tenant.catalogue, tenant.instructions = tenants.prompt_settings(connection, tenant.name or "default")
            names = [tenant.name] if tenant.name else tenants.names(connection)
            tenant.without_claims = [each for each in names if providers.gives_no_claims(connection, each)]
    except NoInstallation as missing:
        yield Check("Postgres", missing.found, f"{missing.advice}.")
    except UnfitDatabase as error:
        yield Check("Postgres", error.found, error.advice)
    except ReadOnly as error:
        yield Check("Postgres", str(error), "Nothing can be stored until FACTFOLD_DATABASE_URL leads to a primary.")
    except SchemaTooNew as error:
        yield Check("Postgres", str(error), "Every process needs the same release.")
    except ServiceError as error:
        yield Check("Postgres", str(error), f"See the logs in {settings.home / 'logs'}.")
    except psycopg.Error as error:
        advice = "Check FACTFOLD_DATABASE_URL, that the server is up and has pgvector, and that its role may create it."
        yield Check("Postgres", postgres_cause(error), advice)


def _redis(settings: Settings) -> Check:
    running = home.running(settings)
    if not (settings.redis_url or "redis" in running):
        return Check("Redis", "embedded, and started when needed")
    installation = None
    # The check of Postgres names these.
    with suppress(psycopg.Error, ServiceError):
        if settings.redis_url and (settings.database_url or "postgres" in running):
            installation = broker.installation_of(ensure_postgres(settings))
    try:
        with make_app(settings.model_copy(update={"redis_url": ensure_redis(settings)})) as app:
            broker.check(app, installation)
            waiting = broker.tasks_with_turns(app)
    except broker.UnusableBroker as error:
        return Check("Redis", str(error), "Check FACTFOLD_REDIS_URL. No stored turn is lost meanwhile.")
    if waiting:
        advice = None if settings.redis_url or "api" in running else "`factfold up` stores them."
        return Check("Redis", f"it holds {counted(waiting, 'task')} with turns that are not yet stored", advice)
    return Check("Redis", "it answers" if settings.redis_url else "embedded, and running")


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
    if tenant.without_claims:
        advice = "Once the model is mended, `factfold reextract --apply` reads them again."
        yield Check("replies", f"{NO_CLAIMS}, for tenant {some_of(tenant.without_claims)}", advice if flaw else None)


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
