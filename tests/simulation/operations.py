"""The steps of the simulation.

To add one, write a function with `@operation(weight)`. It makes its choices with `dice` alone, does the thing to
`world.memory`, says what was asked for to `world.oracle`, and tells the story. One that finds nothing to act on raises
`NothingToDo`, and a message is sent in its place.
"""

from datetime import timedelta
from io import BytesIO

from structlog.testing import capture_logs

from pipeline import transfer
from pipeline.extract.leases import recover_expired
from pipeline.ingest.channels import end_threads, update_channels
from pipeline.ingest.enqueued import accept
from pipeline.privacy import erasure, expiry, forgetting, merging
from pipeline.privacy.names import UnknownPerson
from pipeline.privacy.visibility import StaysPrivate, overrule
from pipeline.reconcile.pairing import Pairing
from pipeline.records.schemas import ChannelRecord, ThreadRecord
from pipeline.review import amendments, rulings
from tests.simulation.chat import BOT, CHANNELS, PEOPLE, Message, Statement, Version, first_name, full_name, words_in
from tests.simulation.invariants import Leak, Loss
from tests.simulation.jobs import (
    LEASE,
    PACK_BYTES,
    JudgeJob,
    NightJob,
    WindowJob,
    judge_jobs,
    next_lease,
    read_everything,
)
from tests.simulation.model import FAILURES, JUDGE_FAILURES
from tests.simulation.oracle import FOR_EVER, KEEP_TURNS, WAIT_FOR_EPISODE, Ruling
from tests.simulation.readers import stored_rows

OPERATIONS = {}
WEIGHTED = []
MOST_JOBS = 3


class NothingToDo(Exception):
    pass


def operation(weight):
    def register(step):
        OPERATIONS[step.__name__] = step
        WEIGHTED.extend([step.__name__] * weight)
        return step

    return register


# Chat.


@operation(16)
def send(world, dice):
    # The first person speaks most, so that their statements meet.
    author, channel = dice.choices(PEOPLE, (3, 2, 1))[0], dice.choice(list(CHANNELS))
    roots = [each.id for each in world.chat.messages if each.channel == channel and not each.thread]
    thread = dice.choice(roots[:2]) if roots and dice.random() < 0.25 else None
    _post(world, dice, world.chat.line(dice, author), channel, author, thread=thread)


@operation(9)
def change_mind(world, dice):
    """End, replace or doubt a value in other words, most often where it was said and by its subject."""
    stated = _needed([(said, each) for each in world.chat.versions() for said in each.statements])
    known = [(said, each) for said, each in stated if world.oracle.is_current(each)]
    said, version = _recent(dice, known if known and dice.random() < 0.8 else stated)
    author = said.subject if dice.random() < 0.7 else dice.choice(PEOPLE)
    channel = version.message.channel if dice.random() < 0.4 else dice.choice(list(CHANNELS))
    _post(world, dice, world.chat.change_of_mind(dice, author, said), channel, author)


@operation(5)
def ask_or_answer(world, dice):
    asked = [each for each in world.chat.versions() if each.asks and not each.message.is_dated_ahead]
    asked = [each for each in asked if world.oracle.is_current(each) or dice.random() < 0.15]
    if asked and dice.random() < 0.8:
        question = _recent(dice, asked)
        _reply(world, dice, world.chat.answer(question), question.asks[0], question.message)
    else:
        author, to = dice.sample(PEOPLE, 2)
        _post(world, dice, world.chat.question(dice, to), dice.choice(list(CHANNELS)), author)


@operation(4)
def bot_speaks(world, dice):
    """Have the bot quote a turn, recite a claim, or say something of its own."""
    oracle, kind = world.oracle, dice.random()
    quotable = [
        each for each in world.chat.versions() if each.statements and not each.about and oracle.is_current(each)
    ]
    known = [said for said, version in oracle.statements() if said in oracle.fates[version.message].in_force]
    if quotable and kind < 0.5:
        quoted = _recent(dice, quotable)
        _reply(world, dice, world.chat.quotation(quoted), BOT, quoted.message)
    else:
        line = world.chat.recital(dice.choice(known)) if known and kind < 0.85 else None
        _post(world, dice, line or Version(f"{world.chat.new_word()} good morning"), dice.choice(list(CHANNELS)), BOT)


@operation(4)
def edit(world, dice):
    written = [each for each in world.chat.messages if each.author != BOT and not each.versions[0].forgets]
    editable = _needed([each for each in written if not each.is_dated_ahead])
    judged = [each for each in _judged(world) if each in editable]
    message = dice.choice(judged) if judged and dice.random() < 0.3 else _recent(dice, editable)
    stated = [said for each in world.chat.versions() for said in each.statements]
    if stated and dice.random() < 0.15:
        version = message.add(world.chat.change_of_mind(dice, message.author, _recent(dice, stated)))
    else:
        version = message.add(world.chat.line(dice, message.author))
    version.edited_ts = world.clock.now
    _send_or_delay(world, dice, version)


@operation(3)
def deliver_late(world, dice):
    _needed(world.chat.delayed)
    world.deliver(world.chat.delayed.pop(dice.randrange(len(world.chat.delayed))))


@operation(3)
def resend(world, dice):
    """Send a few versions again, of any age, as a retry or a second import would."""
    versions = _needed(world.chat.versions())
    world.deliver(*dice.sample(versions, min(len(versions), dice.choice([1, 1, 4]))))


@operation(6)
def refuse(world, dice):
    """Enqueue a few records with a fault: old ones, or new ones that repeat a value or quote a turn."""
    chat, versions = world.chat, _needed(world.chat.versions())
    stated = [each for each in versions if each.statements and not each.about and world.oracle.is_current(each)]
    sent = [_recent(dice, versions)]
    for old in dice.sample(stated, min(len(stated), 2)):
        message, said = old.message, old.statements[0]
        if dice.random() < 0.5:
            author, parent, version = BOT, message, chat.quotation(old)
        else:
            author, parent, version = message.author, None, chat.repetition(said)
        new = chat.new_message(message.channel, author, world.clock.now, thread=message.thread, parent=parent)
        sent.append(new.add(version))
    world.is_private_step = True  # No reader sees a refused record, wherever it was said.
    for version in sent:
        world.tell(f"refuse {version}")
        must_be_kept = world.oracle.refuse(version)
        record = version.record() | {"visibility": None, "edited_ts": "soon"}
        with capture_logs():
            accept(world.memory.database, {"tenant": world.memory.tenant, "turns": [record]})
        if must_be_kept and not version.words <= words_in(world.memory.sql("select record from refused")):
            raise Loss(f"the refused turn {version.message.id} is not kept")


@operation(3)
def delete(world, dice):
    _needed(world.chat.messages)
    message = _drawn_on(world, dice) or _recent(dice, world.chat.messages)
    world.tell(f"delete turn {message.id}")
    world.acts_only_in(message.channel)
    world.memory.delete(message.id, message.channel)
    world.oracle.delete(message)


@operation(1)
def delete_thread(world, dice):
    replies = _needed([each for each in world.chat.messages if each.thread])
    reply = dice.choice(replies)
    world.tell(f"delete thread {reply.thread}")
    world.acts_only_in(reply.channel)
    end_threads(*_tenant(world), [ThreadRecord(channel=reply.channel, thread=reply.thread, deleted=True)])
    world.oracle.delete_thread(reply.channel, reply.thread)


# Channels.


@operation(4)
def close_or_open(world, dice):
    """Report a channel's visibility, perhaps late, or have an admin set it."""
    source, oracle = _drawn_on(world, dice), world.oracle
    channel = source.channel if source else dice.choice(list(CHANNELS))
    closes, by_admin = dice.random() < (0.8 if oracle.is_public(channel) else 0.15), dice.random() < 0.3
    at = (world.clock.now if by_admin or dice.random() < 0.8 else dice.choice(world.times)) + timedelta(minutes=1)
    world.tell(f"{'close' if closes else 'open'} {channel} " + ("as an admin" if by_admin else f"as of {at}"))
    if by_admin:
        at = FOR_EVER if closes else world.clock.now
        try:
            with world.memory.database.transaction() as connection:
                overrule(connection, world.memory.tenant, {channel: closes}, {})
        except StaysPrivate:
            assert CHANNELS[channel] == "dm"
    else:
        world.memory.report_channel(channel, "private" if closes else "public", at.isoformat())
    if closes:
        oracle.close(channel, at)
    else:
        oracle.open(channel, at, by_admin=by_admin)


@operation(2)
def exclude_or_include(world, dice):
    excluded = [name for name, channel in world.oracle.channels.items() if channel.is_excluded]
    channel = dice.choice(excluded or list(CHANNELS))
    world.tell(f"{'include' if excluded else 'exclude'} {channel}")
    with world.memory.database.transaction() as connection:
        overrule(connection, world.memory.tenant, {}, {channel: not excluded})
    world.oracle.exclude(channel, not excluded)


@operation(1)
def erase_channel(world, dice):
    channel = dice.choice(list(CHANNELS))
    world.tell(f"erase {channel}")
    world.acts_only_in(channel)
    update_channels(*_tenant(world), [ChannelRecord(channel=channel, deleted=True)])
    world.oracle.erase_channel(channel)


@operation(1)
def erase_tenant(world, dice):
    """Erase everything, and begin again under the same name. The work that was under way goes on."""
    _needed(dice.random() < 0.6)
    world.tell("erase the tenant")
    # The readers' tokens take long to make, so they are put out of reach.
    world.installation.memory("none")
    erasure.erase_tenant(*_tenant(world))
    world.oracle.erase_tenant()
    if left := stored_rows(world.installation, world.memory).keys() - {"tombstones"}:
        raise Leak(f"{sorted(left)} have rows of the erased tenant")
    world.installation.memory(world.memory.tenant)
    world.set_up_tenant(world.clock.now)


# People.


@operation(3)
def forget(world, dice):
    statements = _needed([said for version in world.chat.versions() for said in version.statements])
    said = _recent(dice, statements)
    value, called = said.value if dice.random() < 0.8 else None, _name_or_id(world, dice, said.subject)
    world.tell(f"forget {said.key} {value} of {called}")
    try:
        forgetting.forget(*_tenant(world), called, key=said.key, value=value)
    except UnknownPerson:
        _check_unknown(world, said.subject)
    else:
        world.oracle.forget(said.subject, said.key, value)


@operation(4)
def forget_in_chat(world, dice):
    """Tell the bot to forget a home or one's own message, or only use the word."""
    oracle, kind, channel = world.oracle, dice.random(), dice.choice(list(CHANNELS))
    stated = [each for each in world.chat.versions() if each.statements]
    author = _recent(dice, _needed(stated)).message.author
    if kind < 0.2:
        _post(world, dice, world.chat.idle_forget(dice, author), channel, author)
    elif kind < 0.6:
        _post(world, dice, world.chat.request("lives_in"), channel, author)
    else:
        stored = [each.message for each in stated if oracle.is_current(each)]
        meant = _recent(dice, _needed([each for each in stored if not oracle.channels[each.channel].is_excluded]))
        place = {"thread": meant.thread, "parent": meant}
        request = world.chat.new_message(meant.channel, meant.author, world.clock.now, **place)
        world.deliver(request.add(world.chat.request("that")))


@operation(2)
def erase_or_opt_out(world, dice):
    person, for_ever = dice.choice(PEOPLE), dice.random() < 0.5
    called = _name_or_id(world, dice, person)
    names = {first_name(id_) for id_ in world.oracle.ids_of(person) if world.oracle.is_named(id_)}
    world.tell(f"{'opt out' if for_ever else 'erase'} {called}")
    try:
        erasure.erase_person(*_tenant(world), called, for_ever=for_ever)
    except UnknownPerson:
        _check_unknown(world, person)
    world.oracle.erase(person, for_ever=for_ever)
    rows = stored_rows(world.installation, world.memory)
    for table in ("claims", "summaries", "passages", "profiles", "people"):
        if found := [name for name in names if name in rows.get(table, "")]:
            raise Leak(f"{table} holds the names {found}")


@operation(3)
def opt_in(world, dice):
    out = _needed([person for person in PEOPLE if world.oracle.is_opted_out(person)])
    person = dice.choice(out if dice.random() < 0.8 else PEOPLE)
    world.tell(f"opt in {person}")
    try:
        assert erasure.opt_in(*_tenant(world), person) == (person in out)
    except UnknownPerson:
        _check_unknown(world, person)
    world.oracle.opt_in(person)


@operation(2)
def merge(world, dice):
    pair = dice.sample(PEOPLE, 2)
    world.tell(f"merge {pair[1]} into {pair[0]}")
    has_opted_out = any(map(world.oracle.is_opted_out, pair))
    try:
        merging.merge(*_tenant(world), *pair)
    except UnknownPerson:
        assert not all(map(world.oracle.is_named, pair))
    except merging.OptedOut:
        assert has_opted_out
    else:
        if has_opted_out:
            raise Leak("someone who has opted out was merged")
        world.oracle.merge(*pair)


@operation(1)
def split(world, dice):
    merged = _needed([id_ for id_, person in world.oracle.person.items() if id_ != person])
    id_ = dice.choice(merged)
    world.tell(f"split {id_}")
    assert merging.split(*_tenant(world), id_)
    world.oracle.split(id_)


@operation(4)
def rule(world, dice):
    """Have an analyst rule on an entry that a reader in some channel sees, with a reason that has its own word."""
    channel, oracle = dice.choice(list(CHANNELS)), world.oracle
    entries = _needed([each for each in world.memory.read("conflicts", channel) if each["outcome"] != "void"])
    verdicts = {row["id"] for row in oracle.claims if row["relation"]}
    if dice.random() < 0.5:
        entries = [each for each in entries if each["challenger_claim"] in verdicts] or entries
    entry = dice.choice(sorted(entries, key=lambda each: (each["challenger_value"], each["holder_value"] or "")))
    audience = "" if oracle.is_public(channel) else channel
    # An entry that everyone sees is ruled on for everyone, and so as everyone sees it.
    for public in world.memory.read("conflicts"):
        if public["id"] == entry["id"] and public["outcome"] != "void":
            audience, entry = "", public
    choice = "undo" if entry["ruling"] and dice.random() < 0.5 else dice.choice(["accept", "reject", "both", "set"])
    reason, value, pin = world.chat.new_word(), world.chat.new_word(), dice.random() < 0.3
    sides = f"{entry['challenger_value']} against {entry['holder_value']}"
    world.tell(f"rule {choice} in {channel} on {sides}, with reason {reason}, value {value}, pin {pin}")
    world.acts_only_in(audience or None)
    by = rulings.Signature("ida", "undone" if choice == "undo" else reason)
    try:
        rulings.rule(*_tenant(world), audience, entry["id"], choice, by, pin=pin, value=value)
    except (rulings.BadRuling, rulings.NoSuchEntry):
        return
    channels = {audience, entry["challenger_channel"], entry["holder_channel"]} - {"", None}
    quoted = {entry["challenger_claim"], None if choice == "set" else entry["holder_claim"]} - {None}
    if choice != "undo":
        oracle.rulings.append(Ruling(reason, channels, quoted))
    if choice == "set":
        (subject,) = (row["given_subject"] for row in oracle.claims if row["id"] == entry["challenger_claim"])
        message = Message(value, audience or entry["challenger_channel"], "ida", world.clock.now)
        oracle.set_value(message.add(Version(value, [Statement(subject, entry["key"], value)])))


@operation(4)
def amend(world, dice):
    """Have an analyst rule on a fact that a reader in some channel sees, with a reason that has its own word."""
    channel, oracle, memory = dice.choice(list(CHANNELS)), world.oracle, world.memory
    facts = _needed(memory.read("facts", channel, history=True))
    amended = [each for each in facts if each["id"] in {ruling.fact for ruling in oracle.rulings}]
    facts = amended if amended and dice.random() < 0.3 else facts
    fact = dice.choice(sorted(facts, key=lambda each: (each["value"], each["confirmed_at"], each["status"])))
    choice = "undo" if fact in amended and dice.random() < 0.5 else dice.choice(["wrong", "ended", "set", "confirm"])
    reason, value, pin = world.chat.new_word(), world.chat.new_word() * (choice == "set"), dice.random() < 0.3
    asking = "" if oracle.is_public(channel) else channel
    # A fact that the channel sees just as everyone does is amended for everyone.
    differs = "select 1 from facts where (tenant, id, audience) = (%s, %s, %s) and recorded_to is null"
    audience = asking if memory.sql(differs, memory.tenant, fact["id"], asking) else ""
    evidence = "select claim_id from evidence_for(%s, null) where (tenant, fact_id) = (%s, %s)"
    ids = {id_ for (id_,) in memory.sql(evidence, audience, memory.tenant, fact["id"])}
    said = sorted((row for row in oracle.claims if row["id"] in ids), key=lambda row: row["said_at"])
    # Replacing an amendment first undoes it, and only the first claim is sure to stay in the version then.
    is_amended = memory.sql(
        "select 1 from rulings where (tenant, kind, key) = (%s, 'fact', %s)", memory.tenant, fact["key"]
    )
    said = said[:1] if is_amended else said
    world.tell(f"amend {choice} in {channel} on {fact['value']}, with reason {reason}, value {value}, pin {pin}")
    world.acts_only_in(audience or None)
    by = rulings.Signature("ida", "undone" if choice == "undo" else reason)
    try:
        after = amendments.amend(*_tenant(world), asking, fact["id"], choice, by, pin=pin, value=value)
    except rulings.BadRuling:
        return
    if after["status"] in {"wrong": ("current", "past", "upcoming"), "ended": ("current",)}.get(choice, ()):
        raise Loss(f"{fact['value']} is {after['status']} after the amendment {choice}")
    if choice == "undo":
        return
    quoted = {row["id"] for row in said if choice != "set" or (len(said) == 1 and not is_amended)}
    oracle.rulings.append(Ruling(reason, {audience, *(row["channel"] for row in said)} - {""}, quoted, fact=fact["id"]))
    if choice == "set":
        where = "select coalesce(given_subject, subject), channel from claims where (tenant, value) = (%s, %s)"
        ((subject, said_in),) = memory.sql(where, memory.tenant, value)
        message = Message(value, said_in, "ida", world.clock.now)
        oracle.set_value(message.add(Version(value, [Statement(subject, fact["key"], value)])))


# Workers.


@operation(26)
def work(world, dice):
    """Lease a window or a pack, or take a job through its next stages."""
    job = dice.choice(world.jobs) if world.jobs else None
    if job is None or (len(world.jobs) < MOST_JOBS and dice.random() < 0.35):
        world.memory.cut(everything=dice.random() < 0.9)
        if lease := next_lease(world.memory, dice.choice([0, 200, PACK_BYTES])):
            world.jobs.append(job := WindowJob(world.memory, lease))
    world.acts_only_in(_needed(job).channel)
    world.advance(job, dice.choice([0, 1, 2, 2, 3, 4, 4] if job.stage == "begun" else [1, 4, 4]))


@operation(5)
def pair(world, dice):
    """Choose the pairs of one subject, or of all. If only private steps made them due, the public must not notice."""
    world.is_private_step = not world.has_public_to_pair
    pairing, most = Pairing(world.memory.database, None), dice.choice([1, 20, 20])
    count = next((number for number in range(most) if not pairing.pair_next(world.memory.tenant)), most)
    world.is_private_step &= bool(count)
    world.tell(f"pair {_needed(count)} subjects")


@operation(7)
def judge(world, dice):
    """Lease the pairs that wait and send them to the model, or let the model answer."""
    jobs = [job for job in world.jobs if isinstance(job, JudgeJob)]
    if jobs and dice.random() < 0.8:
        job = dice.choice(jobs)
        world.acts_only_in(job.channel)
        world.advance(job, dice.choice([1, 2]))
    else:
        _needed(world.memory.unjudged().waiting)
        world.tell("lease the pairs that wait")
        _start_judging(world, dice)


@operation(3)
def catch_up(world, dice):
    """Read and pair all that waits, and leave the pairs at the model, so that the next steps meet them there."""
    _needed(not any(isinstance(job, WindowJob) for job in world.jobs))
    world.tell("read and pair everything")
    read_everything(world.memory)
    pairing = Pairing(world.memory.database, None)
    while pairing.pair_next(world.memory.tenant):
        pass
    _start_judging(world, dice)


@operation(3)
def fail_model(world, dice):
    waiting = _needed([job for job in world.jobs if job.stage != "answered"])
    job = dice.choice(waiting)
    job.model.failure = dice.choice(JUDGE_FAILURES if isinstance(job, JudgeJob) else FAILURES)
    world.acts_only_in(job.channel)
    world.advance(job, dice.choice([1, 4]))


@operation(1)
def lose_leases(world, dice):
    """Let the leases run out. Their workers go on, and come back late."""
    _needed(world.jobs)
    world.tell("the leases run out")
    world.clock.advance(LEASE)
    recover_expired(world.memory.database, [world.memory.tenant])


@operation(3)
def consolidate(world, dice):
    _needed(not any(isinstance(job, NightJob) for job in world.jobs))
    world.jobs.append(NightJob(world.memory, has_model=dice.random() < 0.8))
    world.advance(world.jobs[-1], dice.choice([1, 1, 9]))


@operation(2)
def expire(world, dice):
    """Let a day or three pass, and drop the turns that are due. Nothing else may go with them."""
    days = dice.choice([KEEP_TURNS, KEEP_TURNS + WAIT_FOR_EPISODE])
    world.tell(f"{days} pass, and turns expire")
    before = stored_rows(world.installation, world.memory)
    world.clock.advance(days + timedelta(minutes=10))
    world.may_expire = True
    expiry.expire(*_tenant(world))
    world.oracle.refused.clear()
    _check_kept(before, stored_rows(world.installation, world.memory), ["claims", "facts", "summaries"])
    is_read = "select 1 from windows where tenant = %s and state = 'done'"
    if days > WAIT_FOR_EPISODE and world.memory.sql(is_read, world.memory.tenant):
        raise Leak("turns that were read three days ago have not expired")


@operation(1)
def export_and_load(world, dice):
    """Move to a fresh tenant. The work that was under way stays behind."""
    world.tell("export and load")
    before = stored_rows(world.installation, world.memory)
    before.pop("refused", None)  # An export leaves them behind.
    lines = "\n".join(transfer.exported(*_tenant(world)))
    world.abandon_jobs()
    world.memory = world.installation.memory(world.new_tenant())
    transfer.load(*_tenant(world), BytesIO(lines.encode()))
    _check_kept(before, stored_rows(world.installation, world.memory), before)


@operation(1)
def drain(world, dice):
    world.drain()


def _needed(found):
    if not found:
        raise NothingToDo
    return found


def _tenant(world):
    return world.memory.database, world.memory.tenant


def _recent(dice, things):
    """Choose one, most often of the last few, which are the likeliest to be unread or at the model."""
    return dice.choice(things[-4:] if dice.random() < 0.5 else things)


def _drawn_on(world, dice):
    """Half of the time, choose a message whose value another turn's claim has, or a side of a verdict."""
    rows = world.oracle.claims
    taken = {row["target"] for row in rows} | {row["value"] for row in rows if (row["quote"] or "").startswith("yes")}
    found = [each.message for each in world.chat.versions() if each.words & taken and world.oracle.is_current(each)]
    found += _judged(world)
    return dice.choice(found) if found and dice.random() < 0.5 else None


def _judged(world):
    """List the messages on either side of a verdict, and of a pair that waits for one."""
    ids = {source.get("id") for row in world.oracle.claims if row["relation"] for source in row["source_turns"]}
    waiting = world.memory.sql(
        "select comparisons.turn_id, claims.turn_id from comparisons"
        " join claims on (claims.tenant, claims.id) = (comparisons.tenant, claim_id)"
        " where comparisons.tenant = %s and comparisons.relation is null",
        world.memory.tenant,
    )
    return [each for each in world.chat.messages if each.id in ids.union(*waiting)]


def _start_judging(world, dice):
    for job in judge_jobs(world.memory):
        world.jobs.append(job)
        world.advance(job, dice.choice([0, 1, 1, 1, 2]))


def _post(world, dice, version, channel, author, **more):
    is_ahead = dice.random() < 0.05
    ts = world.clock.now + timedelta(minutes=11 if is_ahead else 0, seconds=-1)
    message = world.chat.new_message(channel, author, ts, is_dated_ahead=is_ahead, **more)
    _send_or_delay(world, dice, message.add(version))


def _reply(world, dice, version, author, parent):
    _post(world, dice, version, parent.channel, author, thread=parent.thread, parent=parent)


def _send_or_delay(world, dice, version):
    # An adapter may say what it believes of the channel, and may be wrong.
    believed = world.oracle.channels[version.message.channel].visibility
    version.visibility = dice.choices([None, believed, "public", "private"], (50, 35, 13, 2))[0]
    if dice.random() < 0.12:
        world.tell(f"turn {version.message.id} is written, and delayed")
        world.chat.delayed.append(version)
    else:
        world.deliver(version)


def _name_or_id(world, dice, person):
    return dice.choice([person, *(full_name(*each) for each in sorted(world.oracle.names) if each[0] == person)][:2])


def _check_unknown(world, person):
    if world.oracle.is_named(person):
        raise Loss(f"{person} is not known")


def _check_kept(before, after, tables):
    for table in tables:
        if lost := words_in(before.get(table)) - words_in(after.get(table)):
            raise Loss(f"{table} has lost {sorted(lost)}")
