"""A quick run of the simulation, and proof that it can fail. `make simulate` makes the long run."""

from dataclasses import replace

import pytest

from pipeline.privacy import visibility
from pipeline.reconcile import changes
from storage import channels, sources, tombstones, turns
from tests.simulation.installation import installed
from tests.simulation.invariants import Leak
from tests.simulation.machine import STEPS_IN_A_RUN, simulate


@pytest.fixture(scope="module")
def installation(servers):
    with installed(servers) as installation:
        yield installation


def test_a_quick_run_finds_nothing(installation):
    assert simulate(installation, 1, runs=5).total() >= 4 * STEPS_IN_A_RUN


def target_is_no_source(monkeypatch):
    of_claim = sources.of_claim
    monkeypatch.setattr(sources, "of_claim", lambda sourced: of_claim(replace(sourced, target_turn=None)))


def commit_checks_no_turns(monkeypatch):
    monkeypatch.setattr(turns.Standing, "are_unchanged", lambda *_: True)


def forgetting_misses_unread_turns(monkeypatch):
    monkeypatch.setattr(tombstones, "add_for_facts", lambda *_, **__: None)


def any_turn_opens_a_channel(monkeypatch):
    update = channels.update

    def update_and_open(connection, tenant, updates):
        update(connection, tenant, updates)
        for each in updates:
            if each.visibility == "public":
                visibility.open_channel(connection, tenant, each.id, None)

    monkeypatch.setattr(channels, "update", update_and_open)


def verdict_has_one_source(monkeypatch):
    both = changes.Comparison.sources.fget

    def later_side(pair):
        return [source for source in both(pair) if source not in pair.earlier.sources]

    monkeypatch.setattr(changes.Comparison, "sources", property(later_side))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("put_back", "seed", "complaint"),
    [
        (target_is_no_source, 12, "claims holds|is shown"),
        (commit_checks_no_turns, 1, "(traces|claims|rejections|summaries|passages) holds"),
        (forgetting_misses_unread_turns, 1, "the claim .* is stored"),
        (any_turn_opens_a_channel, 1, "is shown"),
        (verdict_has_one_source, 2, "holds|is shown|the verdict"),
    ],
)
def test_an_old_fault_is_found_when_it_is_put_back(installation, monkeypatch, put_back, seed, complaint):
    put_back(monkeypatch)
    with pytest.raises(Leak, match=complaint) as failure:
        simulate(installation, seed, runs=10)
    assert f"--seed {seed} " in failure.value.__notes__[-1]
