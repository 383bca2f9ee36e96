"""What the first release stored is given the extractors that it never recorded for windows and decisions."""

from tests.storage.test_released_memory import load_release


def test_every_window_that_a_model_read_and_every_decision_has_its_extractor(memory):
    load_release(memory)
    ((name,),) = memory.sql("select distinct extractor from claims where extractor is not null")
    read = "state = 'done' and id in (select unnest(window_ids) from traces where error is null)"
    assert set(memory.sql(f"select claims > 0, extractor from windows where {read}")) == {(True, name), (False, name)}
    pairs = "select d.extractor as copy, claims.extractor from decisions d join claims on claims.id = challenger_claim"
    assert {(name, name)} <= set(memory.sql(pairs)) <= {(name, name), (None, None)}
