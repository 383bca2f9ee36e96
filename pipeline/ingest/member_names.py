"""Turn the names that ready-made claims give for their subjects and speakers into members' ids."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from conflict.claims import SHARED_SUBJECT_PREFIXES, USER_LIST, Claim
from pipeline.privacy.names import whole_name
from pipeline.records.schemas import ClaimRecord
from storage import channels, people, tombstones
from storage.channels import PUBLIC, may_see
from storage.database import Connection, Row


class SharedName(Exception):
    def __init__(self, field: str) -> None:
        super().__init__("is the name of more than one member; give the id")
        self.field = field


class MemberNames:
    """The names in a batch of claims. An id is never taken for a name, so nobody can draw another's claims by one."""

    def __init__(self, connection: Connection, tenant: str, records: Sequence[ClaimRecord]) -> None:
        given = {name for record in records for name in (record.subject, record.speaker) if name}
        given = {name for name in given if not name.startswith(SHARED_SUBJECT_PREFIXES)}
        self._is_id = cache(lambda name: people.is_known(connection, tenant, name))
        self._bearers: dict[str, list[Row]] = defaultdict(list)
        for row in people.bearers(connection, tenant, given):
            self._bearers[row["given"]].append(row)
        self._private = channels.private_among(connection, tenant, {each.channel for each in records if each.channel})
        self._erased = tombstones.among(connection, tenant, {"name": set(map(whole_name, given)), "person": given})

    def resolved(self, record: ClaimRecord) -> ClaimRecord:
        """Replace the names that the claim's audience knows. Raises SharedName."""
        if not self._bearers or record.speaker == USER_LIST:
            return record
        audience = record.channel if record.channel and record.channel in self._private else PUBLIC
        ids = {}
        for field, name in (("subject", record.subject), ("speaker", record.speaker)):
            found = {
                row["person"]: row["id"]
                for row in self._bearers.get(name or "", ())
                if may_see(audience, row["audience"])
            }
            if found and not (self._is_id(name) or ("person", name) in self._erased.until):
                if len(found) > 1:
                    raise SharedName(field)
                (ids[field],) = found.values()
        return record.model_copy(update=ids)

    def names_erased_member(self, claim: Claim) -> bool:
        """Whether a claim names someone who was erased, and so has no id left to be blocked by."""
        return self._erased.has_names and any(
            self._erased.blocks(claim.said_at, "name", [whole_name(name)]) and not self._is_id(name)
            for name in (claim.subject, claim.speaker)
        )
