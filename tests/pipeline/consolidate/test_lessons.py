import pytest
import yaml

from evals.scripted_model import episode
from pipeline.read.skills import as_skill, skill_name, write_skills
from storage import summaries
from tests.memory import turn
from tests.pipeline.chats import correction

BOT, TOOL = {"author": "bot", "role": "assistant"}, {"author": "shell", "role": "tool"}
REQUEST, ANSWER, CORRECTION = correction()


def learned(memory, *turns, llm=None):
    memory.store(*turns)
    memory.consolidate(llm)
    return [row["text"] for row in memory.summaries("lesson")]


@pytest.mark.parametrize(
    "text",
    [
        "That's wrong. Use the release pipeline for docs.",
        "Next time, link the release checklist first",
        "Please stop suggesting manual deploys",
    ],
)
def test_a_correction_of_the_bot_is_a_lesson(memory, text):
    assert learned(memory, REQUEST, ANSWER, CORRECTION | {"text": text}) == [
        f"When: {REQUEST['text']}\nDo: {text}\nAvoid: {ANSWER['text']}"
    ]


@pytest.mark.parametrize(
    "turns",
    [
        *(
            [REQUEST, ANSWER, CORRECTION | {"text": text}]
            for text in (
                "No, I live in Leeds",
                "Never mind, I found the release page",
                "No, never heard of that make target",
                "Thanks! Next time I will read the manual",
                "I used npm instead of make",
                "You should see my laptop stickers",
                "That's wrong.",
            )
        ),
        [REQUEST, ANSWER | {"text": "Do you deploy from a laptop?"}, CORRECTION],
        [ANSWER, CORRECTION],
        [REQUEST, ANSWER, CORRECTION | {"author": "ben"}],
        [REQUEST, ANSWER, CORRECTION | {"mentions": {"ben": "Ben"}}],
        [REQUEST, ANSWER | {"role": "user"}, CORRECTION],
        [turn(1, "Build 7 failed", **BOT), turn(2, "Build 8 passed", **BOT)],
        [turn(1, "make docs", **BOT), turn(2, "error", **TOOL), turn(3, "ls", **BOT), turn(4, "ok", **TOOL)],
    ],
)
def test_nothing_else_is(memory, turns):
    assert learned(memory, *turns) == []


def test_a_command_that_a_tool_refused_and_then_took_is_a_lesson(memory):
    assert learned(
        memory,
        *(turn(1, "pip install yaml", **BOT), turn(2, "ERROR: no such package", **TOOL)),
        *(turn(3, "pip install pyyaml", **BOT), turn(4, "Successfully installed", **TOOL)),
    ) == ["When: ERROR: no such package\nDo: pip install pyyaml\nAvoid: pip install yaml"]


@pytest.mark.parametrize(("cited", "count"), [([1, 2, 3], 1), ([1, 2], 0), ([1, 3], 0)])
def test_a_models_lesson_must_cite_the_bot_and_its_correction(memory, scripted, llm, cited, count):
    scripted.always(episode(lessons=[{"when": "Someone deploys docs", "do": "Point to the pipeline", "turns": cited}]))
    assert len(learned(memory, *correction(), llm=llm)) == count


@pytest.mark.parametrize(("reviewed", "count"), [("null", 0), ("now()", 1)])
def test_an_unreviewed_lesson_that_is_not_found_again_is_retired(memory, reviewed, count):
    learned(memory, *correction())
    memory.sql(f"update summaries set reviewed_at = {reviewed} where kind = 'lesson'")
    memory.sql("update turns set text = 'No, thanks' where id = '3'")
    memory.sql("update windows set summarized = false")
    assert len(learned(memory)) == count


@pytest.fixture
def lesson(memory):
    learned(memory, *correction())
    assert memory.found("deploy", kinds=["lesson"]) == []
    with memory.database.connection() as connection:
        summaries.review(connection, "default", memory.summaries("lesson")[0]["id"], "approved", "kim", "")
    return memory.summaries("lesson")[0]


def test_an_approved_lesson_is_found_and_exports_as_a_skill(memory, lesson, tmp_path):
    assert "Do: No, never deploy from a laptop" in memory.found("deploy", kinds=["lesson"])[0]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "SKILL.md").write_text("mine")
    assert write_skills("default", [lesson], tmp_path) == []
    (file,) = tmp_path.glob("no-never-*/SKILL.md")
    assert yaml.safe_load(file.read_text().split("---")[1])["name"] == file.parent.name
    write_skills("default", [], tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["mine"]


def test_an_export_leaves_other_tenants_files_and_edits_alone(lesson, tmp_path):
    write_skills("a", [lesson], tmp_path)
    (file,) = tmp_path.glob("*/SKILL.md")
    written = file.read_text()
    assert [write_skills("b", each, tmp_path) for each in ([], [lesson], [])] == [[], [file], []]
    assert file.read_text() == written
    for edited in (written + "Ask Kim first.\n", written.replace("laptop", "phone")):
        file.write_text(edited)
        assert [write_skills("a", each, tmp_path) for each in ([lesson], [])] == [[file], [file]]
        assert file.read_text() == edited


def test_an_unedited_file_of_the_first_release_goes_with_its_approval(lesson, tmp_path):
    (tmp_path / skill_name(lesson)).mkdir()
    (tmp_path / skill_name(lesson) / "SKILL.md").write_text(as_skill(lesson))
    write_skills("other", [], tmp_path)
    assert list(tmp_path.iterdir())
    write_skills("default", [lesson | {"review": "rejected"}], tmp_path)
    assert not list(tmp_path.iterdir())
