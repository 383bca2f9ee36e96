-- name: of_keys
-- The first entries of each key and audience come from an index in order, so only those few are sorted.
select first.* from unnest(%(keys)s::text[]) as asked (key)
cross join unnest(%(audiences)s::text[]) as seen (audience)
cross join lateral (
    -- With `=`, the key would drop out of the order, and the planner could walk the index of all keys for each one.
    {open_entries} and key between asked.key and asked.key order by key desc, {in_order}
) as first
order by weight desc, decided_at desc, id desc limit %(limit)s;

-- name: of_other_keys
select first.* from unnest(%(audiences)s::text[]) as seen (audience)
cross join lateral ({open_entries} and key <> all((select %(keys)s::text[])::text[]) order by {in_order}) as first
order by weight desc, decided_at desc, id desc limit %(limit)s;

-- name: open_entries
select id, challenger_claim, round(challenger_weight::numeric, 1) as weight, decided_at
from decisions_for(%(audience)s)
where tenant = %(tenant)s and audience = seen.audience and open
    and (round(challenger_weight::numeric, 1), decided_at, id) < (%(weight)s, %(decided_at)s, %(id)s)

-- name: in_order
round(challenger_weight::numeric, 1) desc, decided_at desc, id desc limit %(limit)s

-- name: turns_around
-- A few turns on each side, and however long ago, the root of the thread and the turn that was replied to.
select centre.id as centre, near.channel, near.id, near.author, near.author_name, near.role, near.ts, near.text,
       nullif(near.thread, '') as thread, channels.guild,
       near.id = centre.thread as is_root, near.id is not distinct from centre.reply_to as is_parent
from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (
    select * from turns where (tenant, channel, id) = (%(tenant)s, asked.channel, asked.id) offset 0
) as centre
join channels on (channels.tenant, channels.id) = (%(tenant)s, centre.channel)
cross join lateral (
    select turn.* from unnest(array[centre.thread, centre.reply_to, centre.id]) as named (id)
    cross join lateral (
        select * from turns where (tenant, channel, id) = (%(tenant)s, centre.channel, named.id) offset 0
    ) as turn
    union
    (
        select * from turns where (tenant, channel, thread) = (%(tenant)s, centre.channel, centre.thread)
            and window_id is not null and id <> centre.id and ts <= centre.ts
            and ts >= case when centre.thread = '' then centre.ts - interval '1 hour' else '-infinity' end
        order by ts desc limit 3
    )
    union
    (
        select * from turns where (tenant, channel, thread) = (%(tenant)s, centre.channel, centre.thread)
            and window_id is not null and ts > centre.ts and ts <= centre.ts + interval '1 hour'
        order by ts limit 2
    )
) as near
where may_see(%(audience)s, audience_of(channels.id, visibility))
order by near.ts, length(near.id), near.id;

-- name: lessons
select id from summaries
where tenant = %(tenant)s and kind = 'lesson' and retired_at is null
    and channel in (select id from channels where tenant = %(tenant)s and may_see(%(audience)s, audience_of(id, visibility)))
order by review <> 'waiting', last_ts desc, id
offset %(offset)s limit %(limit)s;

-- name: verdict_beyond
select id from verdicts where tenant = %(tenant)s and (%(subject)s::text is null or subject = %(subject)s)
offset %(offset)s limit 1;
