"""Kombu's Redis transport, changed so that Redis holds a task until it is acknowledged.

Kombu pops a task and then notes that it has it, so a worker that dies in between loses it. Here one script does both.
The task is then leased by Redis's clock, and goes back to its queue soon after its worker stops renewing the lease.
"""

import time
from contextlib import suppress
from typing import Any
from uuid import uuid4

import structlog
from kombu.transport import redis as kombu_redis
from kombu.transport import virtual
from kombu.utils.json import dumps, loads
from redis.exceptions import ConnectionError as ConnectionLost
from redis.exceptions import OutOfMemoryError, ReadOnlyError

PREFIX = "factfold."
INSTALLATION_KEY = f"{PREFIX}installation"
INGEST_TASK = f"{PREFIX}ingest"
WAIT_SECONDS = 1
SHARED_WAIT_SECONDS = 0.25
"""Redis can wait on only one list without popping it, so a worker with two queues looks at the other this often."""

# A full Redis lets a script go on only if its first write frees memory, so each of these begins by removing.
TAKE = """
for i = 3, #KEYS do
    local message = redis.call('RPOP', KEYS[i])
    if message then
        redis.call('HSET', KEYS[1], ARGV[1], '[' .. message .. ',"",' .. cjson.encode(ARGV[i - 1]) .. ']')
        redis.call('ZADD', KEYS[2], redis.call('TIME')[1], ARGV[1])
        return {ARGV[i - 1], message}
    end
end
"""
PUT_BACK = """
redis.call('ZREM', KEYS[2], ARGV[1])
if redis.call('HDEL', KEYS[1], ARGV[1]) == 1 then redis.call(ARGV[2], KEYS[3], ARGV[3]) end
"""
RENEW = """
for i = 2, #ARGV do
    if redis.call('ZREM', KEYS[1], ARGV[i]) == 1 then redis.call('ZADD', KEYS[1], ARGV[1], ARGV[i]) end
end
"""

log = structlog.get_logger()

# The stubs do not describe these classes' insides.
_QoS: Any = kombu_redis.QoS
_Channel: Any = kombu_redis.Channel
_Transport: Any = kombu_redis.Transport
_InMemory: Any = virtual.QoS


class Leases(_QoS):  # type: ignore[misc]
    def append(self, message: Any, delivery_tag: str) -> None:
        _InMemory.append(self, message, delivery_tag)

    def ack(self, delivery_tag: str) -> None:
        try:
            super().ack(delivery_tag)
        finally:
            # If Redis failed, the lease runs out. Kept, it would use up one of the worker's threads for ever.
            _InMemory.ack(self, delivery_tag)

    def reject(self, delivery_tag: str, requeue: bool = False) -> None:
        try:
            super().reject(delivery_tag, requeue)
        finally:
            _InMemory.ack(self, delivery_tag)

    def restore_by_tag(self, tag: str, client: Any = None, leftmost: bool = False) -> None:
        with self.channel.conn_or_acquire(client) as redis:
            entry = redis.hget(self.unacked_key, tag)
            message, _exchange, queue = loads(entry) if entry else (None, "", PREFIX)
            keys = self.unacked_key, self.unacked_index_key, queue
            redis.eval(PUT_BACK, len(keys), *keys, tag, "LPUSH" if leftmost else "RPUSH", dumps(message))

    def restore_visible(self, *_: object, **__: object) -> None:
        """Renew this worker's leases, and put back the tasks whose leases have run out."""
        with self.channel.conn_or_acquire() as client:
            now, _microseconds = client.time()
            if held := self._delivered.keys() - self._dirty:
                client.eval(RENEW, 1, self.unacked_index_key, now, *held)
            for tag, renewed in client.zrange(self.unacked_index_key, 0, -1, withscores=True):
                # A lease from the future was renewed before the clock stepped back.
                if abs(now - renewed) > self.visibility_timeout:
                    self.restore_by_tag(tag, client)
            if self.channel.installation:
                with suppress(OutOfMemoryError):
                    client.set(INSTALLATION_KEY, self.channel.installation, nx=True)


class Channel(_Channel):  # type: ignore[misc]
    QoS = Leases
    # Apart from those of a bot's own Celery app, whose tasks may take longer than these leases.
    unacked_key = f"{PREFIX}unacked"
    unacked_index_key = f"{PREFIX}unacked_index"
    installation: str | None = None
    _is_waiting_for_task = False
    _subscribe_after = 0.0
    from_transport_options = (*_Channel.from_transport_options, "installation")

    @property
    def _carries_tasks(self) -> bool:
        """False for the channel on which `celery inspect` awaits its replies."""
        return any(queue.startswith(PREFIX) for queue in self.active_queues)

    def _connparams(self, asynchronous: bool = False) -> Any:
        # A task can outlive its channel. Kombu would raise an AttributeError, which ends the worker.
        if self.connection is None or self.connection.client is None:
            raise ConnectionLost("the channel was closed")
        return super()._connparams(asynchronous)

    def close(self) -> None:
        if self._is_waiting_for_task:
            self._in_poll = None  # The wait takes no task, so its answer need not be read.
        super().close()

    def _queue_bind(self, *binding: object) -> None:
        # Tasks are sent and taken by their queue's name, so a worker can drain a full Redis without the binding.
        with suppress(OutOfMemoryError):
            super()._queue_bind(*binding)

    def _subscribe(self) -> None:
        if time.monotonic() >= self._subscribe_after:
            super()._subscribe()

    def _receive_one(self, client: Any) -> Any:
        try:
            return super()._receive_one(client)
        except OutOfMemoryError:
            # A full Redis refuses the subscription to `celery inspect`. Reconnecting would put back every task.
            self._in_listen, self._subscribe_after = False, time.monotonic() + WAIT_SECONDS
            return None

    def _put(self, queue: str, message: Any, **options: object) -> None:
        """Put a wake-up at the front of its queue, where no backlog of turns delays it."""
        if not queue.startswith(PREFIX) or queue in self._expires or message["headers"].get("task") == INGEST_TASK:
            super()._put(queue, message, **options)
            return
        with self.conn_or_acquire() as client:
            client.rpush(queue, dumps(message))

    def _brpop_start(self, timeout: float | None = None) -> None:
        self._is_waiting_for_task = self._carries_tasks
        if not self._is_waiting_for_task:
            super()._brpop_start(timeout)
            return
        first, *others = sorted(self.active_queues)
        self._in_poll, self._brpop_sent_at = self.client.connection, time.monotonic()
        # Moving a list's end onto itself waits for a task, and leaves it there.
        wait = SHARED_WAIT_SECONDS if others else WAIT_SECONDS
        self.client.connection.send_command("BLMOVE", first, first, "RIGHT", "RIGHT", wait)

    def _brpop_read(self, **options: object) -> Any:
        if not self._is_waiting_for_task:
            return super()._brpop_read(**options)
        try:
            self.client.connection.read_response()
        except OutOfMemoryError:
            # A full Redis refuses at once to wait, and only taking tasks makes room.
            if not (self.active_queues and self.qos.can_consume() and self._take()):
                time.sleep(SHARED_WAIT_SECONDS)
        except self.connection_errors:
            self.client.connection.disconnect()
            raise
        finally:
            self._in_poll = None
        while self.active_queues and self.qos.can_consume() and self._take():
            pass
        return True

    def _take(self) -> bool:
        queues = self._queue_cycle.consume(len(self.active_queues))
        lists = {self._q_for_pri(queue, priority): queue for priority in self.priority_steps for queue in queues}
        keys, tag = [self.unacked_key, self.unacked_index_key, *lists], uuid4().hex
        with self.conn_or_acquire() as client:
            taken = client.eval(TAKE, len(keys), *keys, tag, *lists.values())
        if not taken:
            return False
        queue = taken[0].decode()
        self._queue_cycle.rotate(queue)
        try:
            message = loads(taken[1])
            message["properties"]["delivery_tag"] = tag
        except (ValueError, KeyError, TypeError):
            log.error("dropped an entry of the queue that is not a Celery message", queue=queue)
            self.qos._remove_from_indices(tag).execute()
        else:
            self.connection._deliver(message, queue)
        return True


class Transport(_Transport):  # type: ignore[misc]
    Channel = Channel
    # After a failover, only a new connection finds the new primary.
    connection_errors = (*_Transport.connection_errors, ReadOnlyError)
