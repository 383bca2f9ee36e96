"""Check that a Redis can be this installation's broker, and say by name why not."""

import time
from contextlib import suppress
from typing import Any, Literal
from uuid import uuid4

import psycopg
import structlog
from celery import Celery
from kombu.exceptions import OperationalError
from kombu.utils.json import dumps, loads
from redis import exceptions

from storage.connection import WatchedConnection
from storage.installation import identity
from workers import set_aside
from workers.transport import INGEST_TASK, INSTALLATION_KEY, PREFIX, PUT_BACK

RETRY_SECONDS = 2
COUNT_INGESTS = """
local count = 0
for _, tasks in ipairs({redis.call('LRANGE', KEYS[1], -10000, -1), redis.call('HVALS', KEYS[2])}) do
    for _, task in ipairs(tasks) do
        if task:find('"factfold.ingest"', 1, true) then count = count + 1 end
    end
end
for _, tenant in ipairs(redis.call('SMEMBERS', KEYS[3])) do
    count = count + redis.call('LLEN', KEYS[3] .. '.' .. tenant)
end
return count
"""

log = structlog.get_logger()


class UnusableBroker(Exception):
    """The operator must mend something."""


class BrokerAway(UnusableBroker):
    """It may pass, as a restart or a failover does."""


def installation_of(database_url: str) -> str:
    with WatchedConnection.open(database_url) as connection:
        return identity(connection)


def check(app: Celery, installation: str | None, claim: Literal["never", "if free", "always"] = "never") -> None:
    """Raise UnusableBroker unless Redis does all that the workers ask of it, and serves no other installation.

    A full Redis passes when it is to be claimed, since only workers can drain it.
    """
    try:
        with app.connection_for_write() as broker:
            channel: Any = broker.ensure_connection(max_retries=0).default_channel
            try:
                _try_commands(channel)
                if installation and claim != "never":
                    channel.client.set(INSTALLATION_KEY, installation, nx=claim == "if free")
            except exceptions.OutOfMemoryError:
                if claim == "never":
                    raise
            owner = channel.client.get(INSTALLATION_KEY)
    except (OperationalError, exceptions.RedisError) as error:
        raise _explained((error.__cause__ or error) if isinstance(error, OperationalError) else error) from None
    if installation and owner and owner.decode() != installation:
        raise UnusableBroker(
            f"this Redis database serves another installation ({owner.decode()}), and each would take the other's "
            "turns. End FACTFOLD_REDIS_URL with another number, such as /1. If that installation is gone, or has "
            f"moved here, run `DEL {INSTALLATION_KEY}` in redis-cli"
        )


def tasks_with_turns(app: Celery) -> int:
    """Count the tasks of bots that no worker has stored yet, among the oldest in the queue."""
    with app.connection_for_write() as broker:
        channel: Any = broker.ensure_connection(max_retries=0).default_channel
        keys = app.conf.task_default_queue, channel.unacked_key, set_aside.key(app)
        return int(channel.client.eval(COUNT_INGESTS, len(keys), *keys))


def requeue_from_kombu(app: Celery) -> None:
    """Put back the turns that workers with kombu's own transport took. Other applications' tasks share that hash."""
    keys = "unacked", "unacked_index", app.conf.task_default_queue
    with app.connection_for_write() as broker:
        channel: Any = broker.ensure_connection(max_retries=0).default_channel
        for tag, entry in channel.client.hscan_iter(keys[0]):
            with suppress(ValueError, LookupError, TypeError):
                message = loads(entry)[0]
                if message["headers"]["task"] == INGEST_TASK:
                    channel.client.eval(PUT_BACK, len(keys), *keys, tag, "RPUSH", dumps(message))


def wait_until_usable(app: Celery, database_url: str | None) -> str | None:
    """Wait out an outage, exit on a lasting fault, and return the installation for which Redis is now claimed."""
    while True:
        try:
            installation = installation_of(database_url) if database_url else None
            check(app, installation, claim="if free")
            if installation:
                requeue_from_kombu(app)
        except (BrokerAway, OperationalError, exceptions.ConnectionError, psycopg.OperationalError) as error:
            log.warning("waiting for Postgres" if isinstance(error, psycopg.Error) else "waiting for Redis")
            time.sleep(RETRY_SECONDS)
        except UnusableBroker as error:
            raise SystemExit(f"Redis: {error}.") from None
        else:
            return installation


def _try_commands(channel: Any) -> None:
    """Use each kind of command, since a user may not be allowed to ask for the version or its own rights."""
    name = f"{PREFIX}probe.{uuid4().hex}"
    queue, table, leases, binding = name, f"{name}.table", f"{name}.leases", channel.keyprefix_queue % name
    client = channel.client
    client.time()
    client.delete(name)
    with client.pipeline() as trial:
        trial.lpush(queue, 1).blmove(queue, queue, 1).hset(table, 1, 1).zadd(leases, {1: 1}).sadd(binding, 1)
        trial.eval("return 1", 0).delete(queue, table, leases, binding).execute()
    topic = channel._get_publish_topic("celery.pidbox", "")
    with client.pubsub() as listener:
        listener.psubscribe(topic)
        listener.get_message(timeout=RETRY_SECONDS)


def _explained(error: BaseException) -> UnusableBroker:
    said = str(error).rstrip(".")
    if isinstance(error, exceptions.AuthenticationError):
        return UnusableBroker("it refuses the user or password of FACTFOLD_REDIS_URL")
    if isinstance(error, exceptions.NoPermissionError) or "no permissions" in said.lower():
        return UnusableBroker(f"its user lacks a permission ({said}). Grant it `~* &* +@all -@dangerous`")
    if "unknown command" in said.lower():
        # Redis quotes the arguments, and those of HELLO hold the password.
        return UnusableBroker("it lacks a command that the workers need. Use Redis 6.2 or later, with scripts allowed")
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return UnusableBroker(f"its certificate is not trusted ({said}). Name its issuer with ?ssl_ca_certs=FILE")
    if isinstance(error, exceptions.ClusterError | exceptions.AskError) or "cluster mode" in said:
        return UnusableBroker("it is a Redis Cluster, which Celery cannot use")
    if "DB index" in said:
        return UnusableBroker("it has no database with the number that ends FACTFOLD_REDIS_URL")
    if isinstance(error, exceptions.OutOfMemoryError):
        return BrokerAway("it is full, and refuses new tasks until workers drain it or its maxmemory is raised")
    if isinstance(error, exceptions.ReadOnlyError):
        return BrokerAway("it is a read-only replica, and FACTFOLD_REDIS_URL must name the primary")
    return BrokerAway(said)
