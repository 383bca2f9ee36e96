import pytest
from factfold_client.open_reads import OpenReads
from factfold_client.place import Place


@pytest.mark.parametrize(
    ("asked", "reply", "used"),
    [
        ([("1", None)], {}, "read 1"),
        ([("1", None)], {"thread": "1"}, "read 1"),
        ([("2", "1"), ("3", None)], {"thread": "1"}, "read 2"),
        ([("1", None), ("2", None)], {"reply_to": "1"}, "read 1"),
        ([("1", None), ("2", None)], {}, None),
        ([("1", None)], {"reply_to": "7"}, None),
        ([("1", None)], {"channel": "C2"}, None),
    ],
)
def test_a_reply_gets_its_own_read_or_none(asked, reply, used):
    reads = OpenReads()
    for asking, thread in asked:
        reads.note(Place(None, "C1", "public", thread), asking, {"read_id": f"read {asking}"})
    again = used if "reply_to" in reply else None
    assert [reads.attached({"channel": "C1"} | reply).get("used") for _ in range(2)] == [used, again]
