"""The keyless default, with the real models. The first run downloads them."""

from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[2] / "examples" / "slack-export"


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_sample_export_gives_a_move_a_correction_and_an_ending(bare):
    del bare.environment["FACTFOLD_ENTAILMENT"]
    assert "stays on this machine" in bare.run("import", SAMPLE).stderr
    versions = {(fact["key"], fact["value"]): fact for fact in bare.rows("facts", "--history")}
    statuses = {name: fact["status"] for name, fact in versions.items()}
    assert (
        statuses.items()
        >= {
            ("lives_in", "Berlin"): "past",
            ("lives_in", "Lisbon"): "current",
            ("birthday", "March 3"): "corrected",
            ("birthday", "March 13"): "current",
            ("allergy", "peanuts"): "current",
        }.items()
    )
    assert [status for (_, value), status in statuses.items() if "Vespa" in value] == ["past"]
    (story,) = bare.rows("why", versions["allergy", "peanuts"]["id"])
    assert story["claims"][0]["entailment"] > 0.5
