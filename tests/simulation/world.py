"""The state of one run: the chat, the product's memory, the oracle, and the work under way."""

from datetime import timedelta
from random import Random

from storage import retention
from tests.simulation.chat import CHANNELS, Chat
from tests.simulation.clock import START, Clock
from tests.simulation.jobs import NightJob, read_everything, reconcile_everything
from tests.simulation.oracle import KEEP_TURNS, Oracle
from tests.subscriber import Subscriber

STEP = timedelta(minutes=2)
"""Far longer than a step really takes, so that real time decides nothing."""


class World:
    def __init__(self, installation):
        installation.empty()
        self.installation = installation
        self.clock = Clock(installation.database)
        self.chat = Chat()
        self.oracle = Oracle(self.clock)
        self.jobs = []
        self.story = []
        self.times = []
        self.public_answers = None
        self.is_over = False
        self.has_public_to_pair = False
        """Some statement may be due for a reason that is not private."""
        self._tenants = 0
        self.memory = installation.memory(self.new_tenant())
        self.subscribers = [Subscriber(self.memory, channel) for channel in (None, *CHANNELS)]
        self.begin_step(Random(0))
        self.set_up_tenant(START)

    def set_up_tenant(self, at):
        for name, visibility in CHANNELS.items():
            self.memory.report_channel(name, visibility, at.isoformat())
            self.oracle.channels[name].decided_at = at
        with self.installation.database.connection() as connection:
            retention.store(connection, self.memory.tenant, retention.Retention(KEEP_TURNS.days))

    def begin_step(self, dice):
        self.dice = dice
        self.is_private_step = self.is_drained = self.may_expire = False
        self.clock.advance(STEP)
        self.times.append(self.clock.now)

    def tell(self, event):
        self.story.append(f"{self.clock.now:%d %H:%M} {event}")

    def new_tenant(self):
        self._tenants += 1
        return f"tenant-{self._tenants}"

    def acts_only_in(self, channel):
        """Declare that this step will touch only one channel. If that is private, the public must not notice."""
        self.is_private_step = channel is not None and not self.oracle.is_public(channel)

    def deliver(self, *versions):
        """Send versions of messages to Factfold, in one batch."""
        if len(channels := {version.message.channel for version in versions}) == 1:
            self.acts_only_in(*channels)
        # A key is forgotten in every channel, wherever that is asked.
        self.is_private_step &= all(version.forgets in (None, "that") for version in versions)
        for version in versions:
            self.tell(f"deliver {version}")
            self.oracle.deliver(version)
        self.memory.store(*(version.record() for version in versions), live=self.dice.random() < 0.5)

    def advance(self, job, stages):
        if isinstance(job, NightJob):
            self.may_expire, self.oracle.last_night = True, self.clock.now
        for _ in range(stages):
            job.advance()
        self.tell(f"{job} is {job.stage}" + (f" ({job.model.failure})" if job.model.failure else ""))
        if job.stage == "done":
            self.jobs.remove(job)

    def observe(self):
        """Show the oracle the stored turns and claims, and return the turns' texts by id."""
        turns = dict(self.memory.sql("select id, text from turns where tenant = %s", self.memory.tenant))
        with self.memory.database.connection() as connection:
            rows = connection.execute("select * from claims where tenant = %s order by id", [self.memory.tenant])
            self.oracle.observe(turns, list(map(_with_given_ids, rows)), may_expire=self.may_expire)
        self.may_expire = False
        is_due = bool(self.memory.sql("select 1 from statements where tenant = %s and due", self.memory.tenant))
        self.has_public_to_pair = is_due and (self.has_public_to_pair or not self.is_private_step)
        return turns

    def drain(self):
        # The night goes first and is observed apart, so that the oracle can tell what expired from what was forgotten.
        for job in sorted(self.jobs, key=lambda job: not isinstance(job, NightJob)):
            while job in self.jobs:
                self.advance(job, 4)
            if self.may_expire:
                self.observe()
        self.tell("drain")
        read_everything(self.memory)
        reconcile_everything(self.memory)
        self.is_drained = True

    def abandon_jobs(self):
        """Let the threads end, without counting what they do."""
        while self.jobs:
            self.jobs.pop().finish()


def _with_given_ids(claim):
    """Add the subject and author of a claim as they were said, before any merge."""
    subject, author = claim["given_subject"] or claim["subject"], claim["given_speaker"] or claim["speaker"]
    return claim | {"given_subject": subject, "author": author}
