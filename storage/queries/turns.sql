-- name: add_plain
select store_plain_turns(%(tenant)s, %(token)s, %(turns)s, %(people)s) as added;

-- name: create_stage
create temporary table staged_turns (
    channel text collate "C", id text collate "C", thread text collate "C", author text, author_name text, role text,
    ts timestamptz, text text, reply_to text, timezone text, mentions jsonb, edited_ts timestamptz, ends_thread boolean
) on commit drop;

-- name: copy_to_stage
copy staged_turns from stdin (format binary);

-- name: analyze_stage
analyze staged_turns (channel, id, edited_ts);

-- name: insert_staged
-- Sorted, so that two imports of the same turns wait for each other and never deadlock.
insert into turns (
    tenant, live, channel, id, thread, author, author_name, role, ts, text, reply_to, timezone, mentions, edited_ts,
    ends_thread
)
select %(tenant)s, %(live)s, staged.* from staged_turns as staged
where not exists (
    select from tombstones
    where tenant = %(tenant)s and kind in ('turn', 'expired', 'forgotten')
        and digest = turn_digest(staged.channel, staged.id)
        -- An expired turn comes back when it is edited, so that its claims are replaced.
        and (kind <> 'expired' or staged.edited_ts is null or staged.edited_ts < left_on)
) and channel not in (select id from channels where tenant = %(tenant)s and excluded)
order by channel, id, edited_ts desc nulls last, ctid
on conflict do nothing;

-- name: returned
select channel, id from staged_turns as staged join turns using (channel, id, edited_ts)
where tenant = %(tenant)s and received_at = now()
    and exists (select from tombstones where (tenant, kind, digest) = (%(tenant)s, 'expired', turn_digest(channel, id)));

-- name: apply_edits
with edits as (
    select distinct on (staged.channel, staged.id)
        staged.*, stored.text as old_text, coalesce(stored.edited_ts, stored.ts) as old_written_at
    from staged_turns as staged
    join turns as stored on (stored.tenant, stored.channel, stored.id) = (%(tenant)s, staged.channel, staged.id)
    where staged.edited_ts is not null and staged.edited_ts > coalesce(stored.edited_ts, '-infinity')
    order by staged.channel, staged.id, staged.edited_ts desc
), kept as (
    insert into turn_revisions (tenant, channel, id, written_at, text)
    select %(tenant)s, channel, id, old_written_at, old_text from edits where text <> old_text
    on conflict do nothing
)
update turns set text = edits.text, mentions = edits.mentions, edited_ts = edits.edited_ts
from edits
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, edits.channel, edits.id)
returning turns.channel, turns.id, edits.text <> edits.old_text as text_changed;

-- name: file_the_rest
-- Older revisions are kept. What is returned has the stored revision's time but other text.
with differing as (
    select staged.*, staged.edited_ts is not distinct from stored.edited_ts as clashes
    from staged_turns as staged
    join turns as stored on (stored.tenant, stored.channel, stored.id) = (%(tenant)s, staged.channel, staged.id)
    where staged.text <> stored.text
), kept as (
    insert into turn_revisions (tenant, channel, id, written_at, text)
    select %(tenant)s, channel, id, coalesce(edited_ts, ts), text from differing where not clashes order by channel, id
    on conflict do nothing
)
select distinct channel, id from differing where clashes order by channel, id;

-- name: delete
with gone as (
    select * from unnest(%(channels)s::text[], %(ids)s::text[]) as gone (channel, id)
), buried as (
    insert into tombstones (tenant, kind, digest)
    select distinct %(tenant)s, %(removal)s, turn_digest(channel, id) from gone
    on conflict (tenant, kind, digest) do update set left_on = current_date
)
delete from turns using gone
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, gone.channel, gone.id)
returning turns.window_id;

-- name: end_conversation
update turns set ends_thread = true
where (tenant, channel, id) = (
    select tenant, channel, id from turns
    where (tenant, channel, thread) = (%(tenant)s, %(channel)s, %(thread)s) and window_id is null
    order by ts desc, length(id) desc, id desc
    limit 1
);

-- name: buried
select channel, id from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
join tombstones on tenant = %(tenant)s and kind = 'turn' and digest = turn_digest(channel, id);

-- name: windows_of
select distinct window_id from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
join turns on (turns.tenant, turns.channel, turns.id) = (%(tenant)s, asked.channel, asked.id)
where window_id is not null;

-- name: first_changed
select seen.id from jsonb_to_recordset(%(rows)s) as seen (channel text, id text, text text)
where seen.text is distinct from (
    select text from turns where (tenant, channel, id) = (%(tenant)s, seen.channel, seen.id)
)
limit 1;

-- name: of_window
select channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts
from turns
where tenant = %(tenant)s and window_id = %(window)s
order by ts, length(id), id;

-- name: history
select channel, turns.id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where (turns.tenant, author) = (%(tenant)s, %(author)s) and ts < %(ts)s and window_id is not null and role = 'user'
    and (channels.visibility = 'public' or channels.id = %(channel)s)
order by ts desc, channel, turns.id desc
limit %(limit)s;

-- name: context
select channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
       coalesce(mentions, '{}') as mentions, edited_ts
from (
    (
        select * from turns
        where (tenant, channel, thread) = (%(tenant)s, %(channel)s, %(thread)s) and window_id is not null
            and ts <= %(ts)s and (ts, length(id), id) < (%(ts)s, length(%(id)s), %(id)s)
        order by ts desc, length(id) desc, id desc
        limit %(earlier)s
    )
    union
    select * from turns where (tenant, channel) = (%(tenant)s, %(channel)s) and id = any(%(parents)s)
) as nearby
where id <> all(%(own)s)
order by ts, length(id), id;
