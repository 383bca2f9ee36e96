from evals.scripted_model import default_script, status_error
from storage import providers
from tests.memory import turn


def press_retry(memory):
    with memory.database.connection() as connection:
        providers.grant_trial(connection)


def test_an_analysts_retry_lets_one_call_through_a_pause(memory, scripted, drain, processor):
    scripted.always(status_error(429, retry_after=3600))
    memory.store(turn(1, "lives_in = Leeds", channel="a"), turn(2, "pet = cat", channel="b"), live=True)
    drain()
    calls = len(scripted.requests)
    scripted.always(status_error(503))
    for _ in range(3):
        press_retry(memory)
        drain()
    assert len(scripted.requests) == calls + 1
    assert memory.sql("select paused_until > now() + interval '50 minutes' from providers") == [(True,)]

    scripted.respond = default_script
    memory.sql("update providers set trial_granted_at = now() - interval '61 seconds'")
    press_retry(memory)
    drain()
    assert sorted(memory.values()) == ["Leeds", "cat"]


def test_a_trial_is_kept_until_there_is_a_call_to_make(memory, drain):
    with memory.database.connection() as connection:
        providers.pause(connection, "provider", "rate limited", 3600, needs_person=False)
        press_retry(memory)
        drain()
        assert not providers.is_paused(connection, "provider") and providers.outages(connection)
    memory.store(turn(1, "lives_in = Leeds"))
    drain()
    assert memory.values() == ["Leeds"]
