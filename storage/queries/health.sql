-- name: backlog
-- It reads at most `limit` rows of each kind, so past that many its figures are lower bounds.
with uncut as (
    select received_at from turns where tenant = %(tenant)s and window_id is null
    order by channel, thread, ts limit %(limit)s
), ready as (
    select id, turns, due_at from windows where tenant = %(tenant)s and state = 'ready'
    order by live desc, due_at, id limit %(limit)s
), leased as (
    select id, turns, lease_until from windows where tenant = %(tenant)s and state = 'leased'
), parked as (
    select turns from windows where tenant = %(tenant)s and state = 'parked' order by first_ts, id limit %(limit)s
)
select
    (select count(*) from uncut) + (select coalesce(sum(turns), 0) from ready)
        + (select coalesce(sum(turns), 0) from leased) as pending,
    (select coalesce(sum(turns), 0) from parked) as parked,
    least(
        (select min(received_at) from uncut),
        (select min(received_at) from turns where window_id = (select min(id) from ready)),
        (select min(received_at) from turns where window_id = (select min(id) from leased))
    ) as pending_since,
    case when exists (select from ready) and not exists (select from leased where lease_until > now()) then greatest(
        (select min(due_at) from ready), (select served_at from tenant_service where tenant = %(tenant)s)
    ) end as untaken_since,
    (select at from heartbeats where name = 'sweep') as swept_at;

-- name: parked
select turn.channel, (select name from channels where (tenant, id) = (%(tenant)s, turn.channel)) as channel_name,
       turn.id, turn.ts, windows.error
from windows
cross join lateral (select * from turns where window_id = windows.id order by ts, id offset 0) as turn
where windows.tenant = %(tenant)s and windows.state = 'parked' and (
    select may_see(%(audience)s, audience_of(id, visibility)) from channels where (tenant, id) = (%(tenant)s, windows.channel)
)
order by windows.first_ts, windows.id, turn.ts, turn.id offset %(offset)s limit %(limit)s;

-- name: tokens_by_day
select day, tokens
from generate_series(0, 13) as ago, lateral (select date_trunc('day', now(), 'UTC') - ago * interval '24 hours') as days (day)
cross join lateral (
    select sum(prompt_tokens::bigint + completion_tokens)::bigint as tokens from traces
    where tenant = %(tenant)s and recorded_at >= day and recorded_at < day + interval '24 hours'
) as spent
where tokens is not null order by day desc;

-- name: latest_conflicts
select subject, slot, key, rule from decisions_for('') where tenant = %(tenant)s and voided_at is null
order by decided_at desc, id desc limit %(limit)s;

-- name: flipping
-- Those of these slots that have come back to a value that they had left.
select subject, name_of(%(tenant)s, '', subject) as subject_name, slot, versions, "values"
from unnest(%(subjects)s::text[], %(slots)s::text[]) as asked (subject, slot)
cross join lateral (
    select count(*) as versions, count(distinct lower(key || ' ' || value)) as "values" from facts
    where (tenant, subject, slot, audience) = (%(tenant)s, asked.subject, asked.slot, '')
        and recorded_to is null and standing = 'timeline'
    having count(*) - count(distinct lower(key || ' ' || value)) >= 2
        or bool_and(one_valued) and count(*) > count(distinct lower(value))
) as counted
order by versions desc, subject, slot;

-- name: totals_among
with closed as (
    select array(
        select id from channels where tenant = %(tenant)s and not is_granted(%(granted)s, audience_of(id, visibility))
    ) as ids
), said as (
    select count(*) as turns, count(*) filter (where window_id is null) as uncut from turns, closed
    where tenant = %(tenant)s and channel <> all(ids)
), unread as (
    select coalesce(sum(turns) filter (where state <> 'parked'), 0) as queued,
           coalesce(sum(turns) filter (where state = 'parked'), 0) as parked
    from windows, closed where tenant = %(tenant)s and state <> 'done' and channel <> all(ids)
), logged as (
    select count(distinct id) filter (where voided_at is null) as conflicts,
           count(distinct id) filter (where open) as open_conflicts
    from decisions where tenant = %(tenant)s and is_granted(%(granted)s, audience)
)
select turns, uncut + queued as pending, parked,
    (
        select count(*) from claims, closed
        where tenant = %(tenant)s and retired_at is null and coalesce(channel <> all(ids), true)
            and not exists (select from jsonb_array_elements(source_turns) as source where source ->> 'channel' = any(ids))
    ) as claims,
    (
        select count(distinct id) from facts
        where tenant = %(tenant)s and recorded_to is null and is_granted(%(granted)s, audience)
    ) as facts,
    conflicts, open_conflicts
from said, unread, logged;
