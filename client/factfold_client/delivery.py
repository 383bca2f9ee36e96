"""Send one request's worth of a tenant's entries, and settle each by the server's answer."""

import json
from datetime import UTC, datetime

from factfold_client.api import AsyncApi
from factfold_client.entries import Entry, Tenant, closing_in, ids_of
from factfold_client.errors import FactfoldError, Problem, Reporter
from factfold_client.records import Json
from factfold_client.spool import Spool

BATCH_RECORDS = 500


class Delivery:
    def __init__(self, api: AsyncApi, spool: Spool, report: Reporter, tenant: Tenant) -> None:
        self._api = api
        self._spool = spool
        self._report = report
        self._tenant = tenant
        self._limit = BATCH_RECORDS

    async def send_next(self, before: int) -> None:
        """Send the oldest entries before a position. Raises FactfoldError if they must be sent again."""
        if entries := self._spool.head(self._tenant, self._limit, before):
            await self._deliver(entries)
        if not self._spool.holds(self._tenant, before):
            self._limit = BATCH_RECORDS

    async def _deliver(self, entries: list[Entry]) -> None:
        first = entries[0]
        body = first.payload
        if first.is_batched:
            body = b'{"%s":[%s]}' % (first.route.encode(), b",".join(entry.payload for entry in entries))
        refusals: dict[int, FactfoldError] = {}
        try:
            answer = await self._api.post(self._tenant, f"/v1/{first.route}", body)
        except FactfoldError as error:
            if error.status not in (413, 422):
                raise
            answer, refusals = error.body, _named_refusals(error, len(entries))
            if answer.get("known") is False:
                # There is nothing to forget of a member who has never spoken.
                answer = {"forgotten": 0}
            elif not refusals:
                # Nothing says which record is at fault, or that any was stored.
                if len(entries) > 1:
                    self._limit = len(entries) // 2
                    return
                self._limit, refusals = BATCH_RECORDS, {0: error}
        else:
            if first.is_batched and "received" not in answer:
                raise FactfoldError("The answer is not Factfold's", 200)
        await self._close_channels_of([entries[index] for index in refusals])
        awaited = [entry.receipt is not None and entry.receipt.set_running_or_notify_cancel() for entry in entries]
        for index, refusal in refusals.items():
            if not awaited[index]:
                self._report_refusal(entries[index], refusal)
        self._spool.settle(self._tenant, len(entries))
        for index, entry in enumerate(entries):
            if entry.receipt and awaited[index]:
                if index in refusals:
                    entry.receipt.set_exception(refusals[index])
                else:
                    entry.receipt.set_result(answer)

    async def _close_channels_of(self, refused: list[Entry]) -> None:
        """Send the closings that refused records carried. Later records may rely on them."""
        if closings := [closing for entry in refused if (closing := closing_in(entry.record))]:
            try:
                await self._api.post(self._tenant, "/v1/channels", json.dumps({"channels": closings}).encode())
            except FactfoldError as error:
                if error.status not in (413, 422):
                    raise

    def _report_refusal(self, entry: Entry, refusal: FactfoldError) -> None:
        record, where = entry.record, ""
        if folder := self._spool.folder:
            cause = {"at": datetime.now(UTC).isoformat(), "status": refusal.status, "cause": str(refusal)}
            named = {} if self._tenant is None else {"tenant": self._tenant}
            try:
                folder.note_refusal({**cause, **named, "route": entry.route, "record": record})
                where = f". The cause is in {folder.refused}"
            except OSError as fault:
                where = f". The cause could not be written down: {fault}"
        fields = "".join(f", field {str(each.get('field'))[:60]!r}" for each in _faults(refusal))
        message = f"The server refused {entry.route} {ids_of(record)} (HTTP {refusal.status}{fields}){where}"
        self._report(Problem("refused", message, refusal.status, record, str(refusal), self._tenant))


def _faults(error: FactfoldError) -> list[Json]:
    listed = error.body.get("errors")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _named_refusals(error: FactfoldError, count: int) -> dict[int, FactfoldError]:
    """The refusal of each record that the server names, by index. It has committed the rest of the batch."""
    by_index: dict[int, list[Json]] = {}
    for fault in _faults(error):
        if fault.get("index") in range(count):
            by_index.setdefault(fault["index"], []).append(fault)
    return {
        index: FactfoldError(
            "; ".join(": ".join(filter(None, (each.get("field"), each.get("message")))) for each in faults),
            error.status,
            body={"errors": faults},
        )
        for index, faults in by_index.items()
    }
