"""The tools that an agent gets over MCP."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

from fastapi import HTTPException
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from psycopg.errors import LockNotAvailable
from pydantic import Field, ValidationError
from starlette.datastructures import State

from factfold.http.auth import check, reader_for
from factfold.http.parameters import Moment, Start, Until
from factfold.http.services import Services
from factfold.http.shares import BUSY
from pipeline.ingest.claims import Remembered, remember_batch
from pipeline.read.context import MAX_BUDGET, build_context
from pipeline.read.digest import digest as digest_of
from pipeline.read.episodes import EmptySpan
from pipeline.read.experts import who_knows
from pipeline.read.lookups import facts_with_value, linked_turns
from pipeline.read.profiles import profile_of
from pipeline.read.search.searcher import MAX_QUESTION_CHARACTERS, MAX_RESULTS, Query
from pipeline.records.fields import Id, OptionalId
from pipeline.records.schemas import ClaimRecord
from pipeline.text.cleaning import clean
from storage.reading import Ambiguous, Reader, Rows, UnknownName
from storage.tokens import Grant, Scope

READ_ONLY = ToolAnnotations(read_only_hint=True)

Subject = Annotated[Id, Field(description="A member's id or unique name.")]
Limit = Annotated[int, Field(ge=1, le=MAX_RESULTS)]
Question = Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARACTERS)]


def state_of(context: Context[Any, Any]) -> State:
    """Return what `WithToken` found: the connection's `grant` and `channel`."""
    state: State = context.request_context.request.state  # type: ignore[union-attr]
    return state


def add_tools(server: MCPServer, services: Services) -> None:
    @contextmanager
    def allowed(context: Context, scope: Scope) -> Iterator[tuple[Grant, str | None]]:
        state = state_of(context)
        try:
            check(services, state.grant, scope)
            yield state.grant, state.channel
        except HTTPException as refusal:
            raise ToolError(refusal.detail) from None
        except LockNotAvailable:
            raise ToolError(BUSY) from None
        except (Ambiguous, UnknownName, EmptySpan) as error:
            raise ToolError(str(error)) from None
        except ValidationError as error:
            raise ToolError("; ".join(f"{each['loc']}: {each['msg']}" for each in error.errors())) from None

    @server.tool(annotations=READ_ONLY)
    def profile(context: Context, subject: Subject) -> dict[str, Any]:
        """What is true of someone now, in a few lines."""
        with allowed(context, Scope.READ) as (grant, channel), reader_for(services, grant, channel) as reader:
            return asdict(profile_of(reader, reader.subject_called(subject, must_be_known=True) or subject))

    @contextmanager
    def query(context: Context, text: str, **fields: Any) -> Iterator[Query]:
        with allowed(context, Scope.READ) as (grant, channel):
            yield Query(tenant=grant.tenant, granted=grant.channels, channel=channel, text=clean(text), **fields)

    @server.tool(name="context", annotations=READ_ONLY)
    def block(
        context: Context,
        text: Question,
        budget: Annotated[int, Field(ge=0, le=MAX_BUDGET, description="In tokens.")] = 800,
        speaker: Annotated[OptionalId, Field(description="The member who asks.")] = None,
        asking: Annotated[OptionalId, Field(description="The id of the message that asks.")] = None,
        since: Moment = None,
        until: Until = None,
    ) -> dict[str, Any]:
        """All that bears on a question, as one block of text. `found` is false if memory holds no answer."""
        with query(context, text, speaker=speaker, asking=asking, since=since, until=until) as asked:
            return asdict(build_context(services.searcher, asked, budget))

    @server.tool(annotations=READ_ONLY)
    def search(
        context: Context,
        text: Question,
        subject: OptionalId = None,
        said_in: Annotated[OptionalId, Field(description="Only what was said in this channel.")] = None,
        since: Moment = None,
        until: Until = None,
        limit: Limit = 10,
    ) -> dict[str, Any]:
        """Find current facts, summaries of conversations, lessons and messages."""
        with query(context, text, subject=subject, said_in=said_in, since=since, until=until, limit=limit) as asked:
            return {"results": services.searcher.search(asked)}

    @server.tool(annotations=READ_ONLY)
    def who(context: Context, topic: Question, limit: Limit = 10) -> dict[str, Any]:
        """The members who know about a topic, the best first."""
        with query(context, topic, limit=limit) as asked:
            return {"members": who_knows(services.searcher, asked)}

    @server.tool(annotations=READ_ONLY)
    def digest(context: Context, since: Start, until: Until = None) -> dict[str, Any]:
        """What happened in a span of time, what was decided, and what is still open."""
        with allowed(context, Scope.READ) as (grant, channel), reader_for(services, grant, channel) as reader:
            return asdict(digest_of(reader, since, until))

    @server.tool(annotations=READ_ONLY)
    def facts(
        context: Context,
        subject: OptionalId = None,
        key: OptionalId = None,
        value: Annotated[OptionalId, Field(description="Whole words that the value holds.")] = None,
        limit: Limit = 50,
    ) -> dict[str, Any]:
        """Look up current facts. `cut` says whether there are more."""
        with allowed(context, Scope.READ) as (grant, channel), reader_for(services, grant, channel) as reader:
            return _first(
                "facts", facts_with_value(reader, value, subject=reader.subject_called(subject), key=key), limit
            )

    @server.tool(annotations=READ_ONLY)
    def turns(
        context: Context,
        thread: Annotated[OptionalId, Field(description="A search result's `thread`, or the id of a root.")] = None,
        since: Moment = None,
        until: Until = None,
        limit: Limit = 50,
    ) -> dict[str, Any]:
        """Read a thread, or the messages of a span of time, the oldest first. `cut` says whether there are more."""
        with allowed(context, Scope.READ) as (grant, channel), reader_for(services, grant, channel) as reader:
            # A search result's thread may be in any channel that this connection may read.
            anywhere = replace(reader, channel=None) if thread else reader
            return _first("turns", linked_turns(anywhere, thread=thread, since=since, until=until), limit)

    @server.tool(annotations=READ_ONLY)
    def history(
        context: Context,
        subject: Subject,
        key: OptionalId = None,
        limit: Limit = 20,
        cursor: Annotated[OptionalId, Field(description="The `next_cursor` of the page before.")] = None,
    ) -> dict[str, Any]:
        """Every version of someone's facts, past and corrected ones too, the latest first."""
        with allowed(context, Scope.READ) as (grant, channel), reader_for(services, grant, channel) as reader:
            found = reader.facts(subject=reader.subject_called(subject), key=key, history=True)
            placed = {f"{fact['confirmed_at']:%Y%m%d%H%M%S}-{fact['id']}": fact for fact in found}
        left = sorted((place for place in placed if cursor is None or place < cursor), reverse=True)
        following = left[limit - 1] if len(left) > limit else None
        return {"facts": [placed[place] for place in left[:limit]], "next_cursor": following}

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    def remember(
        context: Context,
        subject: Subject,
        key: Annotated[str, Field(description="Such as lives_in, employer or likes, or note for anything else.")],
        value: str,
        speaker: Annotated[OptionalId, Field(description="Who said so, if not the subject.")] = None,
        turn: Annotated[OptionalId, Field(description="The id of the speaker's message that has the value.")] = None,
    ) -> dict[str, Any]:
        """Store something that a member has said. Without `turn` it is hearsay. The answer lists the key's versions."""
        with allowed(context, Scope.WRITE) as (grant, channel):
            # A name would otherwise be taken for the id of a new channel.
            with services.database.connection() as connection:
                here = Reader.for_channel(connection, grant.tenant, channel)
                is_new = here.channel is not None and here.channel_called(here.channel) is None
                said_in = here.channel or (turn and _public_channel_of(here, turn))
            said = {"subject": subject, "key": key, "value": value, "speaker": speaker, "ts": datetime.now(UTC)}
            # Nobody has said who may read a new channel.
            record = ClaimRecord.model_validate(
                said | {"channel": said_in, "turn": turn, "visibility": "private" if is_new else None}
            )
            total = Remembered()
            if faults := remember_batch(
                services.database, grant.tenant, [record], total, token=grant.id, by_agent=True
            ):
                raise ToolError(f"{faults[0].field}: {faults[0].message}. Nothing was stored.")
            if not grant.allows(Scope.READ):
                return {"stored": bool(total.new)}
            with reader_for(services, grant, here.channel) as reader:
                stored = reader.facts(subject=reader.subject_called(subject), key=record.key, history=True)
                return {"stored": bool(total.new), "facts": list(stored)}


def _first(name: str, rows: Rows, limit: int) -> dict[str, Any]:
    with closing(rows):
        found = list(islice(rows, limit + 1))
    return {name: found[:limit], "cut": len(found) > limit}


def _public_channel_of(reader: Reader, turn: str) -> str:
    found = [str(row["channel"]) for row in reader.turns(turn)]
    if len(found) != 1:
        raise ToolError(f"turn: {'more than one' if found else 'no'} public message has that id. Nothing was stored.")
    return found[0]
