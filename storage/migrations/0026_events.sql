-- An event says that something changed for the readers of an audience. It holds no text, only a reference, and is
-- worded from what its reader may see at the time of reading. An audience's oldest row may be a `horizon`, which says
-- that events up to there are missing.
create table events (
    tenant    text collate "C" not null,
    id        uuid primary key default gen_random_uuid(),  -- It is also the cursor, so a cursor counts nothing.
    position  bigint generated always as identity,  -- Within a tenant, it rises in the order of the commits.
    audience  text collate "C" not null,
    unless    text[] collate "C" not null default '{}',  -- The channels whose overlay has its own copy of the row.
    type      text collate "C" not null,
    reference text collate "C" not null,  -- A fact's or decision's id, the hash of a person's, or when a night began.
    backfill  boolean not null default false,
    at        timestamptz not null default clock_timestamp()
);
create index events_in_order on events (tenant, audience, position);
alter table events enable row level security;

-- Give an event its position as its transaction commits. The lock lasts until the commit is visible, so no event ever
-- appears behind one that has been read. It is the last lock taken, and no client is waited for under it.
create function place_event() returns trigger language plpgsql set enable_seqscan = off as $$
begin
    perform pg_advisory_xact_lock(hashtextextended(new.tenant, 26));
    update events set position = default where id = new.id;
    return null;
end $$;
create constraint trigger place_event after insert on events deferrable initially deferred
for each row execute function place_event();

-- Announce the end of a consolidation. Its report counts private work too, so the event has none of it.
create function announce_consolidation() returns trigger language plpgsql as $$
begin
    insert into events (tenant, audience, type, reference)
    values (new.tenant, '', 'consolidation.finished', to_jsonb(new.started_at) #>> '{}');
    return null;
end $$;
create trigger announce_consolidation after update of report on consolidations
-- Not for a run that broke off, or whose process died.
for each row when (old.report is null and new.report ? 'episodes' and new.slept_at is not null)
execute function announce_consolidation();

-- A webhook is a receiver that follows the events with a cursor of its own.
create table webhooks (
    tenant          text collate "C" not null,
    id              text collate "C" primary key,
    url             text not null,
    secret          text not null,
    types           text[] not null,
    channel         text collate "C",  -- It also gets this channel's private events.
    created_at      timestamptz not null default now(),
    cursor          uuid not null,  -- The last event that was delivered or passed over.
    backfill_from   timestamptz,  -- With `backfill_sent`, how many of a backfill's events it was sent since when.
    backfill_sent   integer not null default 0,
    skipped_after   uuid,  -- With `skipped_because`, where a gap begins that it has yet to be told of.
    skipped_because text check (skipped_because in ('backfill', 'lost')),
    notice_due_at   timestamptz not null default now(),
    due_at          timestamptz default now(),  -- It lies ahead during a lease or a backoff. Null after a 410.
    lease_token     uuid,
    delivered_at    timestamptz,
    failures        integer not null default 0,
    failing_from    timestamptz,
    reason          text
);
create index webhooks_by_tenant on webhooks (tenant);
alter table webhooks enable row level security;

-- List the receivers that have something to be sent, each with when the first of it happened.
create view webhooks_behind with (security_invoker) as
select tenant, id, since from webhooks
cross join lateral (
    select least(min(next.at), case when skipped_after is not null and notice_due_at <= now() then notice_due_at end) as since
    from unnest(array['', channel]) as followed (audience)
    cross join lateral (
        select at from events
        where (tenant, audience) = (webhooks.tenant, followed.audience)
            and position > coalesce((select position from events where id = webhooks.cursor), 0)
        order by position limit 1
    ) as next
) as waiting
where since is not null;
