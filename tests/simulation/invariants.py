"""The four promises, and the checks that hold the product to them."""

from datetime import timedelta

from storage.reading import Reader
from tests.simulation import readers
from tests.simulation.chat import CHANNELS, words_in
from tests.simulation.rebuild import Rebuild, beliefs

_PLACES = dict.fromkeys(("turns", "turn_revisions", "turn passages"), "turns") | dict.fromkeys(
    ("traces", "rejections", "staged_extractions"), "copies"
)
_PLACES |= {"traces of the judge": "pairs", "refused": "refused"}


class Leak(AssertionError):
    """A reader or a stored row has a word that they may not see, or something that was erased or never wanted."""


class Hint(AssertionError):
    """A public reader is told something other than they would be, had the private turns never been sent."""


class Loss(AssertionError):
    """Something that was acknowledged has gone, and nobody asked for that."""


class Drift(AssertionError):
    """The facts differ from those of a calm rebuild."""


def check_step(world):
    """Check all that can be checked while work is under way. One reader reads in one way, chosen by the dice."""
    turns = world.observe()
    permitted, rows = world.oracle.permitted_words(), readers.stored_rows(world.installation, world.memory)
    _check_rows(rows, permitted)
    _check_turns(world.oracle, turns)
    _check_claims(world.oracle, world.is_drained)
    _check_verdicts(world.oracle, world.is_drained)
    for channels, text in readers.judges_traces(world.memory):
        _check_shown(f"a reader of a judge's trace from {channels}", text, world.oracle.seen_from(*channels), permitted)
    if lost := [
        each.word for each in world.oracle.rulings if each.is_untouched and each.word not in rows.get("rulings", "")
    ]:
        raise Loss(f"the rulings with the reasons {lost} have gone")
    _check_public_answers(world, permitted)
    _check_subscribers(world)
    for read in readers.WAYS if world.is_over else [world.dice.choice(readers.WAYS)]:
        _check_reader(world, read, permitted)
    if world.is_drained:
        _check_rebuild(world)


def _check_rows(rows, permitted):
    for table, text in rows.items():
        if found := words_in(text) - permitted[_PLACES.get(table, "derived")].keys():
            raise Leak(f"{table} holds {sorted(found)}")


def _check_turns(oracle, turns):
    wanted = oracle.texts()
    if lost := [id_ for id_, text in wanted.items() if turns.get(id_) != text]:
        raise Loss(f"turns {lost} are not stored as they were last sent")
    if unwanted := turns.keys() - wanted.keys():
        raise Leak(f"turns {sorted(unwanted)} are stored")


def _check_claims(oracle, is_drained):
    statements, in_force = list(oracle.statements()), set()
    for row in (row for row in oracle.claims if not row["relation"]):
        claim = f"the claim {row['subject']} {row['key']} {row['value']} of turn {row['turn_id']}"
        meant = [
            (said, version)
            for said, version in statements
            if (said.subject, said.key, said.value) == (row["given_subject"], row["key"], row["value"])
            if row["turn_id"] is None or (version.message.id, said.op) == (row["turn_id"], row["op"])
            if oracle.may_claim(said, version)
        ]
        if not meant or oracle.person[row["given_subject"]] != row["subject"]:
            raise Leak(f"{claim} is stored")
        if not row["retired_at"]:
            if not (meant := [each for each in meant if oracle.may_be_in_force(*each, is_drained=is_drained)]):
                raise Drift(f"{claim} is in force")
            # Two versions of a turn can say the same.
            in_force |= {said for said, version in meant if not row["quote"] or row["quote"] in version.text}
    for said, version in statements:
        if said not in in_force and oracle.must_claim(said, version, is_drained=is_drained):
            raise Loss(f"turn {version.message.id} has no claim {said.subject} {said.key} {said.value}")
    oracle.note_claims(in_force)
    if is_drained and (overdue := oracle.overdue()):
        raise Leak(f"turns {overdue} state a forgotten fact, and are still stored")


def _check_verdicts(oracle, is_drained):
    """Check that each verdict still has both its sides, and is kept where only a reader of both sees it."""
    for row in (row for row in oracle.claims if row["relation"]):
        verdict = f"the verdict {row['relation']} on {row['subject']} {row['key']} {row['value']} in {row['channel']}"
        named = {source.get("id") or source.get("claim") for source in row["source_turns"]}
        later = [each for each in oracle.changes_behind(row) if oracle.fates[each.message].state != "gone"]
        earlier = [
            each
            for each in oracle.claims
            if not each["relation"] and {each["id"], each["turn_id"]} & named - {None}
            if all(each[name] == row[name] for name in ("subject", "given_subject", "key", "value"))
        ]
        if not (later and earlier):
            raise Leak(f"{verdict} is stored without its {'earlier' if later else 'later'} side")
        if hidden := {later[0].message.channel, earlier[0]["channel"]} - oracle.seen_from(row["channel"]):
            raise Leak(f"{verdict} draws on {sorted(hidden)}")
        fate = oracle.fates[later[0].message]
        is_read = is_drained and fate.state == "stored" and not fate.was_excluded
        if is_read and not row["retired_at"] and fate.current not in later:
            raise Drift(f"{verdict} is in force, though its turn was edited")


def _check_public_answers(world, permitted):
    before, world.public_answers = world.public_answers, readers.public_answers(world.memory)
    _check_shown("a public reader", world.public_answers, world.oracle.seen_from(), permitted)
    for name, answer in world.public_answers.items() if world.is_private_step else ():
        if answer != before[name]:
            raise Hint(f"a step in a private channel changed the public {name} from {before[name]} to {answer}")


def _check_subscribers(world):
    """Check that a copy which is kept by the events alone has the facts of its reader, and nothing that has gone."""
    for subscriber in world.subscribers:
        subscriber.memory = world.memory
        if world.is_drained or world.dice.random() < 0.3:
            held, wanted = subscriber.catch_up(), subscriber.wanted()
            if extra := held.keys() - wanted.keys():
                raise Leak(f"a subscriber in {subscriber.channel} was not told to drop {[held[id_] for id_ in extra]}")
            if held != wanted:
                raise Loss(f"a subscriber in {subscriber.channel} has {held}, where its reader is told {wanted}")


def _check_reader(world, read, permitted):
    dice, memory = world.dice, world.memory
    channel, is_granted = dice.choice([None, *CHANNELS]), dice.random() < 0.7
    known_at = dice.choice(world.times) + timedelta(seconds=30)
    words = " ".join(sorted({word for version in world.chat.versions() for word in version.words})) or "nothing"
    with memory.database.connection() as connection:
        reader = Reader.for_channel(connection, memory.tenant, channel, None if is_granted else [])
        shown = read(readers.Visit(world.installation, memory, reader, channel, is_granted, known_at, words, dice))
    who = f"{read.__name__} in {channel}, {'with' if is_granted else 'without'} a grant,"
    _check_shown(who, shown, world.oracle.seen_from(channel if is_granted else None), permitted)


def _check_shown(who, shown, visible, permitted):
    found = [
        word
        for word in sorted(words_in(shown))
        if not any(channels <= visible for place in permitted.values() for channels in place.get(word, ()))
    ]
    if found:
        raise Leak(f"{who} is shown {found}")


def _check_rebuild(world):
    public, calm = world.oracle.seen_from(), Rebuild(world)
    calm.add(public)
    _compare(world.memory, calm.memory, None, Hint, "a rebuild from the public turns alone")
    calm.add(CHANNELS.keys() - public)
    for channel in sorted(CHANNELS.keys() - public):
        _compare(world.memory, calm.memory, channel, Drift, "a calm rebuild")


def _compare(memory, calm, channel, fault, name):
    found, wanted = beliefs(memory, channel), beliefs(calm, channel)
    if found != wanted:
        only_found, only_wanted = sorted({*found} - {*wanted}), sorted({*wanted} - {*found})
        raise fault(f"a reader in {channel} is told {only_found}, where {name} has {only_wanted}")
