"""A list in Redis for each tenant, where its tasks rest while it is busy, so that other tenants' tasks come up.

One script makes each move, so Redis holds a task throughout. Each begins by removing, which a full Redis allows.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu.utils.json import dumps, loads

from workers.transport import PUT_BACK, Channel

ADD = PUT_BACK + "redis.call('SADD', KEYS[4], ARGV[4])"
BRING_BACK = """
local task = redis.call('RPOP', KEYS[1])
if task then redis.call('RPUSH', KEYS[2], task) end
if redis.call('LLEN', KEYS[1]) == 0 then redis.call('SREM', KEYS[3], ARGV[1]) end
"""


def key(app: Celery, tenant: str | None = None) -> str:
    """Name a tenant's list, or the set of the tenants that have one."""
    return f"{app.conf.task_default_queue}.aside" + ("" if tenant is None else f".{tenant}")


def add(app: Celery, tenant: str, delivery_tag: str) -> None:
    """Move a task that this worker holds. If its lease has run out, it is back in the queue already."""
    with _redis(app) as redis:
        if entry := redis.hget(Channel.unacked_key, delivery_tag):
            keys = Channel.unacked_key, Channel.unacked_index_key, key(app, tenant), key(app)
            redis.eval(ADD, len(keys), *keys, delivery_tag, "LPUSH", dumps(loads(entry)[0]), tenant)


def bring_back_oldest(app: Celery, tenant: str) -> None:
    with _redis(app) as redis:
        redis.eval(BRING_BACK, 3, key(app, tenant), app.conf.task_default_queue, key(app), tenant)


def tenants(app: Celery) -> set[str]:
    with _redis(app) as redis:
        return {tenant.decode() for tenant in redis.smembers(key(app))}


@contextmanager
def _redis(app: Celery) -> Iterator[Any]:
    broker: Any
    with app.pool.acquire(block=True) as broker:
        try:
            yield broker.ensure_connection(max_retries=0).default_channel.client
        except Exception:
            broker.collect()  # After a failover, only a new connection finds the new primary.
            raise
