import pytest

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.files import read_turns
from pipeline.records.errors import BadRecord, InputError, Notice
from pipeline.records.limits import MAX_ROW_CHARACTERS
from pipeline.records.schemas import Deletion, TurnRecord

HEADER = "id,channel,author,ts,text"
CLEAN = f"""{HEADER},reply_to,ends_thread
1,general,zoë,2025-03-14T09:30:00Z,"Lisbon, ""at last""
really",,false
2,general,ben,2025-03-04T17:05:00Z,café,1,true
"""
EXPECTED = [
    TurnRecord(id="1", channel="general", author="zoë", ts="2025-03-14T09:30:00Z", text='Lisbon, "at last"\nreally'),
    TurnRecord(
        id="2", channel="general", author="ben", ts="2025-03-04T17:05:00Z", text="café", reply_to="1", ends_thread=True
    ),
]
SEMICOLONS = CLEAN.replace(",", ";").replace("Lisbon;", "Lisbon,")


@pytest.fixture
def read(tmp_path):
    def items(content, *options, name="chat.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [each for each in read_turns(tmp_path / name, *options) if not isinstance(each, Notice)]

    return items


def dated(*times):
    return "\n".join([HEADER, *(f'{number},c,ana,"{ts}",hi' for number, ts in enumerate(times))])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        "sep=;\n" + SEMICOLONS.replace("true", "WAHR").replace("false", "FALSCH"),
        "Chat, by channel and author,,\n,,,\n" + CLEAN.replace("true\n", "TRUE,,\n,,,,\n\n"),
        CLEAN.replace(f"{HEADER},reply_to,ends_thread", " ID ,Channel,AUTHOR,Ts,Text,Reply To,endsThread,,"),
        CLEAN.replace("2025-03-14T09:30:00Z", "3/14/25 9:30").replace("2025-03-04T17:05:00Z", "3/4/25 5:05 PM"),
        CLEAN.replace("2025-03-14T", "14/03/2025 ").replace("2025-03-04T", "04/03/2025 "),
        CLEAN.replace(",1,true", ",1.0,true").replace("\n2,", '\n="2",'),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        CLEAN.replace("\n2,", f"\n{HEADER},reply_to,ends_thread\n2,"),
        'Text,,TS,Author,ID,Channel,reply_to,ends_thread\n"Lisbon, ""at last""\nreally",0,1741944600,zoë,1,general\n'
        "café,1,1741107900000,ben,2,general,1,1",
    ],
)
def test_a_file_as_it_was_saved_gives_the_same_turns(read, content):
    assert read(content) == read(content, name="chat.txt") == EXPECTED


@pytest.mark.parametrize(
    "spelt",
    [
        "2025-03-04 17:05",
        "2025/3/4 17:05:00",
        "04.03.2025 17:05",
        "4.3.25 17.05",
        "4-Mar-25 17:05",
        "March 4, 2025 at 5:05\u202fPM",
        "Tuesday, 4 March 2025 5:05:00 p.m.",
        "2025年3月4日 17:05",
        "4 Mar 2025 18:05 GMT+01:00",
        "45720.711805556",
        "45720,711805556",
    ],
)
def test_the_spellings_of_a_time(read, spelt):
    assert [turn.ts.isoformat() for turn in read(dated(spelt))] == ["2025-03-04T17:05:00+00:00"]


def test_a_time_with_no_offset_is_in_the_rows_zone_or_else_the_tenants(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        f"{HEADER},timezone\n1,c,a,2025-03-04 12:10 AM,,Asia/Tokyo\n2,c,a,2025-03-04,,"
    )
    tokyo, berlin, notice = read_turns(path, defaults=Defaults(timezone=lambda: "Europe/Berlin"))
    assert (f"{tokyo.ts:%d %H:%M}", f"{berlin.ts:%d %H:%M}", berlin.timezone) == ("03 15:10", "03 23:00", None)
    assert "Europe/Berlin" in notice.text


@pytest.mark.parametrize(("others", "why"), [((), "no other date"), (("13/1/2025", "1/13/2025"), "both orders")])
def test_a_date_that_nothing_settles_is_named(read, others, why):
    bad, same, *_ = read(dated("03/04/2025", "03/03/2025", *others))
    assert bad.line == 2 and "may be 3 April or 4 March" in bad.cause and why in bad.cause
    assert f"{same.ts:%F}" == "2025-03-03"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1.23E+17,c,a,2025-03-01,hi", "id: a spreadsheet has rounded it to 1.23E+17"),
        (b'2,c,"1,23457E+17",2025-03-01,hi', "author: a spreadsheet has rounded"),
        (b"154357236897742000,c,a,2025-03-01,hi", "id: a spreadsheet has rounded"),
        (b"2,c,a,1.74E+09,hi", "ts: a spreadsheet has rounded"),
        (b"2,c,a,2025-03-01 25:00,hi", "no such time of day"),
        (b"2,c,a,31/02/2025,hi", "is not a time"),
        (b"2,c,a,2025-03-01,caf\xe9", "its encoding cannot be told"),
        (b"2,c,a,2025-03-01,one, two", "more cells than the header"),
        (b'2,c,a,2025-03-01,"never closed', "stray quotation mark"),
        (b"2,c,a,2025-03-01", "text: is missing"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_others_are_read(read, row, cause):
    first, bad, last = read(b'Title\n%s\n1,c,a,2025-03-01,"two\nlines"\n%s\n3,c,a,2025-03-01,' % (HEADER.encode(), row))
    assert (first.id, bad.line, last.id) == ("1", 5, "3") and cause in bad.cause


def test_a_long_id_that_ends_in_zeros_is_whole_if_its_neighbours_are(read):
    ids = ["154357236897742000", "154357236897742861"]
    assert [turn.id for turn in read("\n".join([HEADER, *(f"{each},c,a,2025-03-01," for each in ids)]))] == ids


def test_deletions_flags_and_privacy_columns_act_as_in_json(read):
    rows = f"{HEADER},Deleted,Is Private\n1,c,,,,TRUE,\n2,c,a,2025-03-01,,FALSE,TRUE\n3,c,a,2025-03-01,,,FALSE"
    deletion, bad, turn = read(rows, Audiences(private=["c"]))
    assert deletion == Deletion(id="1", channel="c") and turn.visibility == "private"
    assert isinstance(bad, BadRecord) and "Is Private: looks like a privacy setting" in bad.cause


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,channel,user,ts,message\n", "line 1: the header lacks author, text"),
        ("a.csv", f"{HEADER},Text\n", "has the column text twice"),
        ("a.csv", "1,c,a,2025-03-01,hi\n", "CSV with a header"),
        (
            "a.csv",
            dated("2025-03-01") + "\n" + "x" * 2 * MAX_ROW_CHARACTERS,
            "line 3: the row is longer than the limit",
        ),
        ("a.xlsx", b"PK\x03\x04", "is a workbook"),
    ],
    ids=range(5),
)
def test_a_file_is_refused_whole(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name=name)
