-- name: uncut_checksums
-- Adding, changing or removing a row changes the sum, since xmin names the transaction that wrote it.
select tenant, sum(xmin::text::bigint + hashtext(id))::bigint as checksum from turns
where window_id is null and (%(tenants)s::text[] is null or tenant = any(%(tenants)s))
group by tenant order by count(*), tenant;

-- name: uncut
select channel, thread, id, ts, role, left(text, 400) as opening, octet_length(text) as size, ends_thread, live,
       received_at, reply_to,
       live and role = 'user' and thread = '' and exists (
           select from turns as reply
           where (reply.tenant, reply.channel, reply.thread) = (turns.tenant, turns.channel, turns.id)
               and reply.window_id is null and reply.live and reply.role = 'assistant'
           offset 0
       ) as is_answered_in_thread
from turns
where tenant = %(tenant)s and window_id is null and (channel, thread) >= (%(channel)s, %(thread)s)
    and (live or not %(only_live)s)
order by channel, thread, ts, length(id), id
limit %(limit)s;

-- name: spans_near
select windows.channel, windows.thread, windows.id, windows.first_ts, windows.last_ts, windows.turns
from jsonb_populate_recordset(null::windows, %(rows)s) as asked
join windows on (windows.tenant, windows.channel, windows.thread) = (%(tenant)s, asked.channel, asked.thread)
    and windows.last_ts >= asked.first_ts and windows.first_ts <= asked.last_ts + %(silence)s
order by windows.last_ts, windows.id;

-- name: create
-- Create one channel's windows, numbered in the order given, and assign their turns. A join of the two would be planned
-- badly for a new tenant, so each turn's window is looked up in a JSON object.
with cuts as materialized (
    select nextval(pg_get_serial_sequence('windows', 'id')) as id, * from jsonb_to_recordset(%(rows)s) as cut (
        thread text, first_ts timestamptz, last_ts timestamptz, closed_by text, live boolean, turn_ids text[]
    )
), created as (
    insert into windows (id, tenant, channel, thread, first_ts, last_ts, turns, closed_by, live) overriding system value
    select id, %(tenant)s, %(channel)s, thread, first_ts, last_ts, cardinality(turn_ids), closed_by, live from cuts
)
update turns set window_id = ((select jsonb_object_agg(turn_id, cuts.id) from cuts, unnest(turn_ids) as turn_id) -> id)::bigint
where tenant = %(tenant)s and channel = %(channel)s and id = any(array(select unnest(turn_ids) from cuts));

-- name: admit
update turns set window_id = late.window_id
from jsonb_populate_recordset(null::turns, %(rows)s) as late
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, late.channel, late.id);

-- name: reopen
update windows
set state = 'ready', due_at = now(), attempts = 0, stalls = 0, pack_limit = null, lease_token = null, lease_until = null,
    error = null, summarized = false, indexed = false
where tenant = %(tenant)s and id = any(array(
    select found.id from unnest(%(windows)s::bigint[]) as asked (id)
    cross join lateral (select id from windows where id = asked.id for no key update) as found
));

-- name: remeasure
with measured as (
    select asked.id, count(ts) as turns, min(ts) as first_ts, max(ts) as last_ts
    from unnest(%(windows)s::bigint[]) as asked (id)
    left join lateral (select tenant, ts from turns where window_id = asked.id offset 0) as kept on kept.tenant = %(tenant)s
    group by asked.id
), emptied as (
    delete from windows using measured where windows.tenant = %(tenant)s and windows.id = measured.id and measured.turns = 0
)
update windows set turns = measured.turns, first_ts = measured.first_ts, last_ts = measured.last_ts
from measured
where windows.tenant = %(tenant)s and windows.id = measured.id and measured.turns > 0;

-- name: split
with later_half as (
    insert into windows (
        tenant, channel, thread, first_ts, last_ts, turns, closed_by, live, attempts, error, episode_id, summarized, indexed,
        pack_limit
    )
    select tenant, channel, thread, first_ts, last_ts, turns / 2, closed_by, live, attempts, error, episode_id,
           summarized, indexed, pack_limit
    from windows where tenant = %(tenant)s and id = %(window)s
    returning id, turns
), moved as (
    select channel, id from turns where tenant = %(tenant)s and window_id = %(window)s
    order by ts desc, length(id) desc, id desc
    limit (select turns from later_half)
)
update turns set window_id = (select id from later_half)
from moved
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, moved.channel, moved.id)
returning turns.window_id;
