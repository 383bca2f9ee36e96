-- name: windows
-- The windows of turns stored before `since` whose thread root, parent or preceding turn was stored after it.
with fresh as (select channel, id from turns where tenant = %(tenant)s and received_at >= %(since)s),
earlier as (
    select * from (
        select channel, thread, reply_to, window_id, received_at,
               lag(received_at) over (partition by channel, thread order by ts, length(id), id) as preceded_at
        from turns where tenant = %(tenant)s and channel = any(array(select distinct channel from fresh))
            and exists (select from turns where tenant = %(tenant)s and received_at < %(since)s)
    ) as in_order
    where received_at < %(since)s and window_id is not null
)
select window_id from earlier where preceded_at >= %(since)s
union select window_id from (
    -- Matched by sorting, since a join could be planned as a nested loop while the statistics are stale.
    select window_id, bool_or(window_id is null) over (partition by channel, id) as has_come from (
        select channel, id, null::bigint as window_id from fresh
        union all select channel, unnest(array[nullif(thread, ''), reply_to]), window_id from earlier
    ) as both_sides where id is not null
) as matched where has_come and window_id is not null;
