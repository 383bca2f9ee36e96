-- name: incoming
-- A fragment: a batch of turns as a table. Each turn is sent as a JSON array, which is quicker to read than an object.
-- turns.py takes the names and the order of the fields from here.
(
    select
        (turn ->> 0) collate "C" as channel,
        (turn ->> 1) collate "C" as id,
        coalesce(turn ->> 2, '') as thread,
        turn ->> 3 as author,
        turn ->> 4 as author_name,
        turn ->> 5 as role,
        (turn ->> 6)::timestamptz as ts,
        turn ->> 7 as text,
        turn ->> 8 as reply_to,
        turn ->> 9 as timezone,
        nullif(turn ->> 10, '{}')::jsonb as mentions,
        (turn ->> 11)::timestamptz as edited_ts,
        (turn ->> 12)::boolean as ends_thread,
        turn ->> 13 as used,
        arrival
    from jsonb_array_elements(%(rows)s) with ordinality as batch (turn, arrival)
    limit (select jsonb_array_length(%(rows)s))  -- See "Steering the planner" in storage/README.md.
) as incoming

-- name: with_stored
-- A fragment: join each incoming turn to the stored turn that has its id.
cross join lateral (
    select * from turns where (tenant, channel, id) = (%(tenant)s, incoming.channel, incoming.id) offset 0
) as stored

-- name: may_be_added
-- A fragment: the incoming turn has no tombstone, and its channel is not excluded. An expired turn may come back when
-- it is edited, so that its claims are replaced. A bot's reply to words that were forgotten may repeat them.
not exists (
    select from tombstones
    where tenant = %(tenant)s and kind in ('turn', 'expired', 'forgotten')
        and digest = turn_digest(incoming.channel, incoming.id)
        and (kind <> 'expired' or incoming.edited_ts is null or incoming.edited_ts <= coalesce(until, left_on))
) and (incoming.thread = '' or not exists (
    select from tombstones
    where (tenant, kind, digest) = (%(tenant)s, 'thread', turn_digest(incoming.channel, incoming.thread)) offset 0
)) and (incoming.role = 'user' or not exists (
    select from tombstones
    where (tenant, kind, digest) = (%(tenant)s, 'forgotten', turn_digest(incoming.channel, incoming.reply_to)) offset 0
)) and incoming.channel not in (select id from channels where tenant = %(tenant)s and excluded)

-- name: add
-- Insert the latest revision of each new turn, and count the other turns that are already stored just as they came.
-- The rows are sorted, so that two imports of the same turns wait for each other and never deadlock.
with added as (
    insert into turns (tenant, live, {columns})
    select %(tenant)s, %(live)s, {columns} from {incoming}
    where {may_be_added}
    order by channel, id, edited_ts desc nulls last, arrival
    on conflict do nothing
    returning 1
)
select count(*) as new, case when count(*) = jsonb_array_length(%(rows)s) then 0 else (
    select count(*) from {incoming} {with_stored}
    where incoming.text = stored.text and incoming.edited_ts is not distinct from stored.edited_ts
) end as repeated
from added;

-- name: left_out
select channel, id from {incoming}
where not exists (select from turns where (tenant, channel, id) = (%(tenant)s, incoming.channel, incoming.id) offset 0);

-- name: returned
-- The expired turns that this transaction has added again.
select incoming.channel, incoming.id from {incoming} {with_stored}
where stored.edited_ts = incoming.edited_ts and stored.received_at = now() and exists (
    select from tombstones where (tenant, kind, digest) = (%(tenant)s, 'expired', turn_digest(stored.channel, stored.id))
);

-- name: apply_edits
-- Give each stored turn its latest incoming edit, and keep the text that this replaces as a revision. Return the
-- turns whose text has changed.
with edits as (
    select distinct on (incoming.channel, incoming.id)
        incoming.*, stored.text as old_text, coalesce(stored.edited_ts, stored.ts) as old_written_at
    from {incoming} {with_stored}
    where incoming.edited_ts > coalesce(stored.edited_ts, '-infinity')
    order by incoming.channel, incoming.id, incoming.edited_ts desc, arrival
), kept as (
    insert into turn_revisions (tenant, channel, id, written_at, text)
    select %(tenant)s, channel, id, old_written_at, old_text from edits where text <> old_text
    on conflict do nothing
), applied as (
    update turns set text = edits.text, mentions = edits.mentions, edited_ts = edits.edited_ts,
        forget_request = case when edits.text = old_text then forget_request end,
        forgot_from = case when edits.text = old_text then forgot_from end
    from edits
    where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, edits.channel, edits.id)
)
select channel, id from edits where text <> old_text;

-- name: keep_older_revisions
-- Keep incoming texts that are older than the stored one as revisions. Return the clashes: the turns that have the
-- stored revision's time but other text, and the edits that lose only to one dated in the future. A request to forget
-- may have had its value blanked, which must not come back, and nor must a text that has expired.
with differing as (
    select incoming.*, incoming.edited_ts is not distinct from stored.edited_ts
        or incoming.edited_ts is not null and coalesce(stored.edited_ts > now(), false) as clashes
    from {incoming} {with_stored}
    where incoming.text <> stored.text and stored.forget_request is distinct from 'forgot_facts'
), kept as (
    insert into turn_revisions (tenant, channel, id, written_at, text)
    select %(tenant)s, channel, id, coalesce(edited_ts, ts), text from differing
    where not clashes and not exists (
        select from tombstones
        where (tenant, kind, digest) = (%(tenant)s, 'expired', turn_digest(differing.channel, differing.id))
            and coalesce(differing.edited_ts, differing.ts) <= coalesce(until, left_on)
    )
    order by channel, id
    on conflict do nothing
)
select distinct channel, id from differing where clashes order by channel, id;

-- name: delete
delete from turns using unnest(%(channels)s::text[], %(ids)s::text[]) as gone (channel, id)
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, gone.channel, gone.id)
returning turns.window_id;

-- name: withhold
update turns set withheld = true from unnest(%(channels)s::text[], %(ids)s::text[]) as told (channel, id)
where (tenant, turns.channel, turns.id) = (%(tenant)s, told.channel, told.id) and not withheld;

-- name: end_conversation
update turns set ends_thread = true
where (tenant, channel, id) = (
    select tenant, channel, id from turns
    where (tenant, channel, thread) = (%(tenant)s, %(channel)s, %(thread)s) and window_id is null
    order by ts desc, length(id) desc, id desc
    limit 1
);

-- name: deleted_among
select channel, id from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
join tombstones on tenant = %(tenant)s and kind = 'turn' and digest = turn_digest(channel, id);

-- name: windows_of
select distinct window_id from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
join turns on (turns.tenant, turns.channel, turns.id) = (%(tenant)s, asked.channel, asked.id)
where window_id is not null;

-- name: unusual
-- Those of the turns that have changed or gone, are withheld, or are private.
select seen.channel, seen.id, stored.text is distinct from seen.text as is_changed, withheld, audience,
       stored.text <> seen.text and not withheld as is_reworded
from jsonb_to_recordset(%(rows)s) as seen (channel text, id text, text text)
left join lateral (
    select text, withheld, audience_of(channel, visibility) as audience
    from turns join channels on (channels.tenant, channels.id) = (turns.tenant, channel)
    where (turns.tenant, channel, turns.id) = (%(tenant)s, seen.channel, seen.id) offset 0
) as stored on true
where stored.text is distinct from seen.text or withheld or audience <> '';

-- name: find
select channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts, received_at
from turns where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(id)s);

-- name: before
-- Cut and uncut turns have an index each.
select channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts, received_at
from (
    (
        select * from turns
        where (tenant, channel, thread) = (%(tenant)s, %(channel)s, %(thread)s) and window_id is null
            and ts <= %(ts)s and (ts, length(id), id) < (%(ts)s, length(%(id)s), %(id)s)
        order by ts desc, length(id) desc, id desc
        limit %(limit)s
    )
    union all
    (
        select * from turns
        where (tenant, channel, thread) = (%(tenant)s, %(channel)s, %(thread)s) and window_id is not null
            and ts <= %(ts)s and (ts, length(id), id) < (%(ts)s, length(%(id)s), %(id)s)
        order by ts desc, length(id) desc, id desc
        limit %(limit)s
    )
    union all
    select * from turns where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(thread)s)
) as nearby
order by ts, length(id), id;

-- name: of_windows
-- Each turn that is shown with one of the windows: its own, those just before them in their conversation, their
-- thread's root, and what they reply to.
with own as materialized (
    select turns.* from unnest(%(windows)s::bigint[]) as asked (id)
    cross join lateral (
        select tenant, window_id, channel, thread, id, ts, reply_to from turns where window_id = asked.id offset 0
    ) as turns
    where tenant = %(tenant)s
), shown as (
    select window_id, channel, id from own
    union
    select window_id, channel, parent from own cross join unnest(array[reply_to, thread]) as parent where parent <> ''
    union
    select first.window_id, first.channel, earlier.id
    from (select distinct on (window_id) * from own order by window_id, ts, length(id), id) as first
    cross join lateral (
        select id from turns
        where (tenant, channel, thread) = (%(tenant)s, first.channel, first.thread) and window_id is not null
            and ts <= first.ts and (ts, length(id), id) < (first.ts, length(first.id), first.id)
        order by ts desc, length(id) desc, id desc
        limit %(earlier)s
    ) as earlier
)
select turns.channel, turns.id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts, received_at, window_id, shown_with
from (select channel, id, array_agg(window_id) as shown_with from shown group by channel, id) as wanted
cross join lateral (select * from turns where (tenant, channel, id) = (%(tenant)s, wanted.channel, wanted.id) offset 0) as turns
order by ts, length(turns.id), turns.id;

-- name: history
select channel, turns.id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where (turns.tenant, author) = (%(tenant)s, %(author)s) and ts < %(ts)s and role = 'user'
    and may_see(%(channel)s, audience_of(channels.id, visibility))
order by ts desc, channel, turns.id desc
limit %(limit)s;
