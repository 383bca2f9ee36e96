"""Close due windows in the background, and leave alone the tenants whose turns only wait."""

from collections.abc import Collection
from datetime import datetime

from pipeline.window.assign import close_due_windows
from pipeline.window.breaks import BreakPolicy
from storage import windows
from storage.database import Database, now
from workers.chores import Chore


class Cutter:
    def __init__(self, database: Database, policy: BreakPolicy, tenants: Collection[str] | None) -> None:
        self._database = database
        self._policy = policy
        self._tenants = tenants
        self._chore = Chore("cutting", database)
        self._waiting: dict[str, tuple[int, datetime]] = {}
        """For each tenant, a checksum of its uncut turns at the last look, and when time alone closes a window."""

    def cut_due(self) -> None:
        with self._database.connection() as connection:
            checksums, moment = windows.uncut_checksums(connection, self._tenants), now(connection)
        self._waiting = {
            tenant: (checksum, until)
            for tenant, (checksum, until) in list(self._waiting.items())
            if checksum == checksums.get(tenant) and moment < until
        }
        for tenant in self._chore.each_free([tenant for tenant in checksums if tenant not in self._waiting]):
            with self._chore.attempt(tenant):
                if until := close_due_windows(self._database, tenant, self._policy):
                    self._waiting[tenant] = checksums[tenant], until
