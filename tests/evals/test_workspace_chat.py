from collections import Counter

from evals.workspace_chat import workspace_chat


def test_a_seed_fixes_the_chat():
    assert list(workspace_chat(300, 1)) == list(workspace_chat(300, 1)) != list(workspace_chat(300, 2))


def test_most_windows_hold_one_turn_and_every_thread_has_its_root(memory):
    records = list(workspace_chat(1500))
    memory.store(*records)
    memory.cut()
    sizes = Counter(turns for (turns,) in memory.sql("select turns from windows"))
    assert 0.7 < sizes[1] / sizes.total() < 0.9
    assert {each["thread"] for each in records if "thread" in each} <= {each["id"] for each in records}
