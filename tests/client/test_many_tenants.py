"""One client for many tenants."""

import random
import threading
from collections import defaultdict
from urllib.parse import unquote

import discord
import psutil
import pytest
from factfold_client import Replica, spool, turnstile
from factfold_client.discord import attach
from slack_bolt import BoltContext

from pipeline.privacy.erasure import erase_tenant
from tests.client import discord_platform as on_discord
from tests.client import slack_platform as on_slack
from tests.client.chat import numbers, on_disk, turn
from tests.client.loopback import Answer
from tests.client.test_slack import Bot
from tests.memory import Memory, claim
from tests.waiting import eventually

TOKEN = "ff_all_token"
DOWN = Answer({"detail": "down"}, 503)


class Tenants:
    """Scripts the server for each tenant, and keeps the ids of the turns that it accepts."""

    def __init__(self, server):
        self.faults, self.ids = {}, defaultdict(list)
        self._server, server.respond = server, self._respond

    def _respond(self, request):
        tenant = unquote(request.headers["Factfold-Tenant"])
        if isinstance(fault := self.faults.get(tenant), threading.Event):
            fault.wait()
        elif fault:
            return fault
        for each in request.fields.get("turns", ()):
            self.ids[tenant].append(each["id"])
        return self._server.as_usual(request)


@pytest.fixture
def tenants(server):
    return Tenants(server)


@pytest.fixture
def fleet(connect, tenants):
    return connect(TOKEN)


def test_a_call_must_name_a_tenant_that_the_server_would_take(fleet):
    for call in (fleet.facts, lambda: fleet.enqueue(turn(1))):
        with pytest.raises(ValueError, match="for_tenant"):
            call()
    for name in (None, "", " ", "a\nb", "é" * 129, 1.5):
        with pytest.raises(ValueError, match="A tenant is"):
            fleet.for_tenant(name)
    assert fleet.pending_bytes == 0 and fleet.for_tenant(7) is fleet.for_tenant("7")


@pytest.mark.parametrize(
    "fault",
    [DOWN, Answer({}, 403), Answer({}, 429, {"Retry-After": "3000"}), "lock"],
    ids=["503", "403", "429", "lock"],
)
def test_a_stuck_tenant_delays_no_other_and_loses_nothing(connect, fleet, tenants, fault):
    tenants.faults["stuck"] = unlocked = threading.Event() if fault == "lock" else fault
    for number in range(5):
        for tenant in ("stuck", "café @1"):
            fleet.for_tenant(tenant).enqueue(turn(number, f"{tenant[:3]} secret"))
        assert not fleet.for_tenant("stuck").flush(0)
        assert fleet.for_tenant("café @1").close(30)
    assert tenants.ids == {"café @1": numbers(5)}
    assert b"caf secret" not in on_disk(fleet.spool_path)
    del tenants.faults["stuck"]
    if fault == "lock":
        unlocked.set()
    else:
        fleet.close(0)
        fleet = connect(TOKEN)
    assert fleet.flush(60)
    assert tenants.ids == {"stuck": numbers(5), "café @1": numbers(5)}


@pytest.mark.parametrize("on_disk_too", [True, False])
def test_order_holds_through_faults_compaction_and_restarts(connect, tenants, monkeypatch, spool_root, on_disk_too):
    monkeypatch.setattr(spool, "SEGMENT_BYTES", 4000)
    monkeypatch.setattr(spool, "_COMPACT_BELOW", 0.9)
    chance, expected, names = random.Random(1), defaultdict(list), list("abcdef")
    fleet = connect(TOKEN, spool=None if on_disk_too else False)
    for round_ in range(12):
        tenants.faults = dict.fromkeys(chance.sample(names, 4), DOWN)
        for number in range(round_ * 40, round_ * 40 + 40):
            expected[name := chance.choice(names)].append(str(number))
            assert fleet.for_tenant(name).enqueue(turn(number, "x" * chance.randrange(200)))
        assert all(fleet.for_tenant(each).flush(60) for each in names if each not in tenants.faults)
        if on_disk_too and round_ % 4 == 3:
            fleet.close(0)
            fleet = connect(TOKEN)
    tenants.faults = {}
    assert fleet.close(60)
    assert tenants.ids == expected and list(spool_root.rglob("*.spool")) == []


def test_a_stuck_tenants_few_lines_do_not_hold_the_room_of_the_delivered(fleet, tenants, monkeypatch, spool_root):
    monkeypatch.setattr(spool, "SEGMENT_BYTES", 50_000)
    tenants.faults["stuck"] = DOWN
    for number in range(20):
        fleet.for_tenant("stuck").enqueue(turn(number))
        fleet.for_tenant("busy").enqueue(turn(number, "x" * 50_000))
    assert fleet.for_tenant("busy").flush(60)
    fleet.close(0)
    assert sum(path.stat().st_size for path in spool_root.rglob("*.spool")) == fleet.pending_bytes < 5000


@pytest.mark.parametrize("options", [{"max_spool_bytes": 5000}, {"spool": False}])
def test_a_stuck_tenant_cannot_fill_the_spool_for_the_others(connect, tenants, problems, monkeypatch, options):
    monkeypatch.setattr(spool, "MAX_MEMORY_BYTES", 5000)
    tenants.faults["stuck"] = DOWN
    fleet = connect(TOKEN, **options)
    while fleet.for_tenant("stuck").enqueue(turn(1)):
        pass
    assert fleet.for_tenant("other").enqueue(turn(2)) and fleet.for_tenant("other").flush(60)
    assert {problem.tenant for problem in problems} == {"stuck"}


def test_an_outage_is_logged_once_for_all_tenants(server, fleet, problems, caplog):
    server.always(DOWN)
    for tenant in range(10):
        fleet.for_tenant(tenant).enqueue(turn(1))
    assert eventually(lambda: len({problem.tenant for problem in problems}) == 10)
    assert len(caplog.records) == 1


def test_more_tenants_take_no_more_threads_or_files(fleet, tenants, monkeypatch, spool_root):
    def footprint(count):
        for tenant in range(count):
            fleet.for_tenant(tenant).enqueue(turn(count))
        assert fleet.flush(60)
        files = [each for each in psutil.Process().open_files() if each.path.startswith(str(spool_root))]
        return len(files), {each for each in threading.enumerate() if "process_request" not in each.name}

    monkeypatch.setattr(turnstile, "PATIENCE_SECONDS", 60)
    (files, threads), (more_files, more_threads) = footprint(1), footprint(100)
    assert more_files == files and more_threads <= threads and len(tenants.ids) == 100


def test_replicas_share_a_thread_and_an_erased_tenants_empties(api, memory):
    for tenant, city in (("a", "Quito"), ("b", "Oslo")):
        Memory(memory.database, tenant).remember(claim("2025-01-01", city))
    token, before = api.token("read", tenant=None), set(threading.enumerate())
    first, second, third = (Replica(api.url, token, tenant=each, interval=0.02) for each in "abc")
    with first, second, third:
        assert [each.name for each in set(threading.enumerate()) - before].count("factfold-replica") == 1
        assert [[fact["value"] for fact in each.facts("ana")] for each in (first, second, third)] == [
            ["Quito"],
            ["Oslo"],
            [],
        ]
        third.close()
        erase_tenant(memory.database, "a")
        assert eventually(lambda: not first.facts("ana")) and second.facts("ana")


@pytest.mark.anyio
async def test_the_discord_example_gives_each_server_a_tenant_and_direct_messages_one(
    example, discord_api, api, memory
):
    names = example("discord_bot.py", FACTFOLD_TOKEN=api.token("write", "read", tenant=None, all_channels=True))
    async with on_discord.connected(names["bot"]) as gateway:
        await gateway.say(
            on_discord.message(1, "at home"),
            on_discord.message(2, "away", where=on_discord.OTHER_GENERAL, guild=on_discord.OTHER_GUILD),
            on_discord.direct_message(3, "between us"),
        )
        assert await names["memory"].aio.flush(60)
    assert dict(memory.sql("select text, tenant from turns")) == {
        "at home": str(on_discord.GUILD),
        "away": str(on_discord.OTHER_GUILD),
        "between us": "direct-messages",
    }
    assert "at home" not in discord_api.calls("/messages")[-1]["content"]


def test_a_tenants_own_token_cannot_stand_for_every_server(client, slack):
    with pytest.raises(ValueError, match="--all-tenants"):
        attach(discord.Client(intents=discord.Intents(guilds=True)), client)
    with pytest.raises(ValueError, match="--all-tenants"):
        Bot(False, slack, client)


def test_a_mapping_must_name_the_tenants_of_a_token_for_all(api, connect, slack):
    everyones = connect(api.token("write", tenant=None), api.url)
    with pytest.raises(ValueError, match="pass the client itself"):
        attach(discord.Client(intents=discord.Intents(guilds=True)), {on_discord.GUILD: everyones})
    with pytest.raises(ValueError, match="pass the client itself"):
        Bot(False, slack, {"T1": everyones})


def test_slack_names_the_installation_and_a_shared_deletion_creates_no_tenant(api, connect, slack, memory):
    fleet = connect(api.token("write", tenant=None), api.url)
    slack.channels["C1"] |= {"is_ext_shared": True, "shared_team_ids": [on_slack.TEAM, "T2", "T9"]}
    bot = Bot(False, slack, fleet)
    for second, installation in enumerate((on_slack.TEAM, "T2")):
        bot.post(on_slack.envelope(on_slack.message(second, team="T9"), installation))
    bot.post(on_slack.envelope(on_slack.hidden(8, "message_deleted", deleted_ts=on_slack.ts(0)), "T2"))
    assert fleet.flush(60)
    assert memory.sql("select tenant from turns") == [("T2",)]
    assert set(memory.sql("select id from tenants")) == {(on_slack.TEAM,), ("T2",)}


@pytest.mark.parametrize("is_open", [False, True])
def test_an_organisation_is_one_tenant_whose_channels_are_kept_apart_unless_it_is_opened(fleet, slack, is_open):
    bot = Bot(False, slack, fleet.for_tenant if is_open else fleet)
    ids = {"enterprise_id": on_slack.TEAM, "team_id": "T5", "channel_id": "C1", "user_id": "U1"}
    place = bot.recorder.place_of(BoltContext(is_enterprise_install=True, client=bot.app.client, **ids), {})
    assert place.memory is fleet.for_tenant(on_slack.TEAM) and place.for_guest != is_open
