from tests.memory import Memory, claim, turn

COUNTS = ("turns", "pending", "parked", "claims", "facts", "conflicts", "open_conflicts")


def test_status_and_reports_tell_nothing_of_other_audiences_or_tenants(api, memory):
    memory.store(turn(1))
    memory.remember(claim("2025-01-01", "Leeds"))
    public, member, whole = api.token("read"), api.token("read", channels=["D1"]), api.token("read", all_channels=True)
    before = api.get("/v1/status", public).json()
    assert [before[name] for name in COUNTS[:5]] == [1, 1, 0, 1, 1]

    memory.store(turn(2, channel="D1", visibility="dm"), turn(3, channel="D2", visibility="dm"))
    memory.remember(claim("2025-06-01", "Zanzibar", channel="D1"), claim("2025-07-01", "Oslo", channel="D2"))
    memory.consolidate()
    memory.sql("update windows set state = 'parked' where channel = 'D2'")
    other = Memory(memory.database, "other")
    other.store(turn(1))
    other.consolidate()

    assert api.get("/v1/status", public).json() == before
    assert [api.get("/v1/status", member).json()[name] for name in COUNTS[:4]] == [2, 2, 0, 2]
    everything, totals = api.get("/v1/status", whole).json(), memory.totals()
    assert [everything[name] for name in COUNTS] == [totals[name] for name in COUNTS] and totals["parked"] == 1
    (limited,), (full,) = (api.get("/v1/reports", token).json()["reports"] for token in (member, whole))
    assert limited.keys() == {"started_at", "finished_at", "stopped"} and full["profiles"] > 0
