import csv
import io
import re

from tests.memory import claim, turn


def test_conflicts_are_counted_over_every_audience(factfold, memory):
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-02-01", "Leeds", op="retract"))
    zones = (claim(f"2025-01-0{day}", f"UTC+{day}", "timezone", channel="D1", visibility="dm") for day in (1, 2, 3))
    memory.remember(*zones)
    assert factfold.rows("conflicts", "--all-audiences", "--count-by", "key,week") == [
        {"key": "timezone", "week": "2024-12-30", "count": 2},
        {"key": "lives_in", "week": "2025-01-27", "count": 1},
    ]
    assert factfold.run("conflicts", "--count-by", "key", "--csv").stdout.split() == ["key,count", '"lives_in",1']
    assert "D1" in factfold.run("conflicts", "--all-audiences").stdout
    assert "rule, key, outcome" in factfold.run("conflicts", "--count-by", "value", status=2).stderr


def test_the_csv_keeps_its_first_columns_and_values_for_programs(factfold, memory):
    value = "a; b\nc;=3+3\n=1"
    memory.remember(claim("2025-01-01", value), claim("2025-02-01", value, op="retract"))
    text = factfold.run("conflicts", "--csv").stdout
    assert text.startswith("id,subject,key,outcome,rule,reason,open,decided_at,subject_name,holder_value,")
    (row,) = csv.DictReader(io.StringIO(text))
    assert list(row).index("ruling_pinned") == 22
    assert (row["challenger_value"], row["challenger_ends"]) == ("a; b\nc;'=3+3\n'=1", "no longer")
    assert not [cell for row in csv.reader(io.StringIO(text), delimiter=";") for cell in row if re.match("=", cell)]


def test_reextract_reads_again_only_what_one_extractor_read(factfold, memory, drain, extractor, scripted):
    memory.store(turn(1, "lives_in = Leeds"))
    drain()
    good, extractor.name = extractor.name, "worse"
    memory.store(turn(2000, "likes = tea"), turn(4000, "I work at Acme these days"))
    drain()
    scripted.requests.clear()
    assert f"{good}, worse" in factfold.run("reextract", "--extractor", "wors", status=2).stderr.replace("\n", "")
    assert factfold.rows("reextract", "--extractor", "worse", "--apply")[-1]["windows"] == 2
    assert sorted(text for request in scripted.requests for text in request.turns.values()) == [
        "I work at Acme these days",
        "likes = tea",
    ]
    assert factfold.rows("reextract", "--extractor", "worse")[-1]["windows"] == 0
