"""Build a second memory calmly, from what is left: each turn is sent once, in order, and nothing happens meanwhile."""

from dataclasses import replace

from pipeline.fold.refold import refold, store_claims
from storage import claims, merges
from storage.reading import Reader
from storage.rows import SourcedClaim
from tests.memory import Memory
from tests.simulation.clock import START
from tests.simulation.jobs import read_everything, reconcile_everything

_FACT = ("subject", "key", "value", "status", "valid_from", "valid_to", "strength", "confirmed_at")
_CONFLICT = ("subject", "key", "outcome", "rule", "open", "challenger_value", "challenger_turn", "holder_value")
# A question joins a window that has been read, so it gives no claims.
_GIVE_QUESTIONS = """
with given as (
    update statements as calm set question_id = asking.id
    from statements as real join turns as asking
        on (asking.tenant, asking.channel, asking.id) = (real.tenant, real.channel, real.question_id)
    where calm.tenant = %(calm)s and (real.tenant, real.turn_id) = (%(real)s, calm.turn_id) and not asking.withheld
    returning asking, (select window_id from turns where (tenant, id) = (calm.tenant, calm.turn_id))
)
insert into turns
select (jsonb_populate_record(asking, jsonb_build_object('tenant', %(calm)s::text, 'window_id', window_id))).*
from given
on conflict do nothing
"""


class Rebuild:
    """Plain statements and changes of mind are read again from their turns, and every pair is judged afresh.

    Rulings are copied. So are the claims that no reading would give again for certain, which the oracle has checked:
    those of turns whose text has gone, and those that depend on which other turns were there when they were read.
    A verdict is copied only if its later turn is not read again. Which question a short turn answers also depends on
    what was there, so it is given the same one, and is not read again if that has expired.
    """

    def __init__(self, world):
        self._world, self._oracle = world, world.oracle
        self.memory = Memory(world.memory.database, world.new_tenant())
        self._added, self._read = set(), set()
        outlived = world.memory.sql(
            "select turn_id from statements where tenant = %s and question_id is not null"
            " and not exists (select from turns where (tenant, id) = (statements.tenant, question_id))",
            world.memory.tenant,
        )
        self._outlived_their_question = {id_ for (id_,) in outlived}
        for name, channel in self._oracle.channels.items():
            self.memory.report_channel(name, channel.visibility)
        with self.memory.database.transaction() as connection:
            for id_, person in self._oracle.person.items():
                if id_ != person:
                    merges.assign(connection, self.memory.tenant, id_, person)

    def add(self, channels):
        """Add what is left of these channels."""
        oracle, tenant = self._oracle, self.memory.tenant
        self._added |= channels
        plain = [
            fate.current
            for message, fate in list(oracle.fates.items())
            if message.channel in channels and fate.state == "stored" and not fate.was_excluded
            if (fate.current.statements or fate.current.change) and message.id not in self._outlived_their_question
            if all(
                said.stands_alone and oracle.must_claim(said, fate.current, is_drained=True)
                for said in fate.current.statements
            )
        ]
        if plain:
            self.memory.store(*(version.record() | {"visibility": None} for version in plain))
            read_everything(self.memory)
        self._read |= {version.message.id for version in plain}
        copied = [
            SourcedClaim(
                claim=replace(claims.from_row(dict(row)), subject=row["given_subject"], speaker=row["author"]),
                quote=row["quote"],
            )
            for row in oracle.claims
            if row["channel"] in channels and not row["retired_at"] and self._turn_of(row) not in self._read
        ]
        with self.memory.database.transaction() as connection:
            connection.execute(_GIVE_QUESTIONS, {"calm": tenant, "real": self._world.memory.tenant})
            store_claims(connection, tenant, copied, origin=None)
            ruled = connection.execute(
                "insert into rulings overriding system value select (jsonb_populate_record(rulings,"
                " jsonb_build_object('tenant', %s::text, 'id', nextval('rulings_id_seq')))).*"
                " from rulings where tenant = %s and channels && %s and channels <@ %s returning subject, key",
                [tenant, self._world.memory.tenant, sorted(channels), sorted(self._added)],
            ).fetchall()
            refold(connection, tenant, disturbed={(row["subject"], row["key"]) for row in ruled})
        reconcile_everything(self.memory)

    def _turn_of(self, claim):
        return self._oracle.changes_behind(claim)[0].message.id if claim["relation"] else claim["turn_id"]


def beliefs(memory, channel):
    """Return a reader's facts and standing conflicts, without the ids and times that depend on how they came."""
    with memory.database.connection() as connection:
        reader = Reader.for_channel(connection, memory.tenant, channel)
        facts = [[row[name] for name in _FACT] for row in reader.facts(history=True, as_of=START)]
        log = [[row[name] for name in _CONFLICT] for row in reader.conflicts() if row["outcome"] != "void"]
    return sorted(" ".join(map(str, row)) for row in (*facts, *log))
