-- name: columns
-- A fragment: what is read of each turn.
channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
coalesce(mentions, jsonb_build_object()) as mentions, withheld, thread = '' and exists (
    select from windows where (tenant, channel, thread) = (turns.tenant, turns.channel, turns.id) offset 0
) as is_root

-- name: in_windows
select window_id as place, {columns} from unnest(%(windows)s::bigint[]) as asked (number)
cross join lateral (select * from turns where window_id = asked.number offset 0) as turns
where tenant = %(tenant)s;

-- name: in_span
-- A bot's turn counts only if it replies to something, so that feeds do not use up the limit.
select {columns} from (
    select * from turns
    where tenant = %(tenant)s and ts between %(since)s and %(until)s
        and channel in (select id from channels where tenant = %(tenant)s and may_see(%(audience)s, audience_of(id, visibility)))
        and (role = 'user' or reply_to is not null or thread <> '' or exists (
            select from turns as asking
            where (tenant, channel, thread, role) = (turns.tenant, turns.channel, '', 'user') and window_id is not null
                and ts between turns.ts - interval '10 minutes' and turns.ts offset 0
        ) or window_id is null)
    order by case when %(latest)s then ts end desc, ts, channel, id
    limit %(limit)s
) as turns;

-- name: with_keys
select {columns} from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (in_channel, with_id)
cross join lateral (select * from turns where (tenant, channel, id) = (%(tenant)s, in_channel, with_id) offset 0) as turns;

-- name: before
select place, {columns} from unnest(%(channels)s::text[], %(times)s::timestamptz[]) with ordinality as asked (in_channel, until, place)
cross join lateral (
    select * from turns
    where (tenant, channel, thread) = (%(tenant)s, in_channel, '') and window_id is not null
        and ts < until and ts >= until - %(reach)s
    order by ts desc, length(id) desc, id desc
    limit %(limit)s
) as turns;
