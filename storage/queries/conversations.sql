-- name: columns
-- A fragment: what is read of each turn.
channel, id, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, timezone,
coalesce(mentions, jsonb_build_object()) as mentions, withheld, thread = '' and exists (
    select from windows where (tenant, channel, thread) = (turns.tenant, turns.channel, turns.id) offset 0
) as is_root

-- name: in_windows
select {columns} from unnest(%(windows)s::bigint[]) as asked (number)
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

-- name: with_ids
select {columns} from turns where (tenant, channel) = (%(tenant)s, %(channel)s) and id = any(%(ids)s);

-- name: before
select {columns} from turns
where (tenant, channel, thread) = (%(tenant)s, %(channel)s, '') and window_id is not null
    and ts < %(ts)s and ts >= %(ts)s - %(reach)s
order by ts desc, length(id) desc, id desc
limit %(limit)s;
