-- name: of_tenant
select keep_turns_days, keep_traces_days from tenants where id = %(tenant)s
union all
select keep_turns_days, keep_traces_days from tenant_defaults where not exists (select from tenants where id = %(tenant)s);

-- name: set
update tenants set keep_turns_days = %(keep_turns_days)s, keep_traces_days = %(keep_traces_days)s where id = %(tenant)s;

-- name: tenants
select id from tenants where keep_turns_days is not null or keep_traces_days is not null order by id;

-- name: expired_turns
-- The turns that are past their retention. They expire by whole windows, and only after extraction. They also
-- wait for their episode and their comparisons, for up to two days.
select turns.channel, turns.id from (
    select id from windows
    where tenant = %(tenant)s and state = 'done' and last_ts < now() - make_interval(days => %(days)s)
        and (done_at < now() - interval '2 days' or summarized and not exists (
            select from turns where window_id = windows.id and exists (
                select from comparisons
                where (tenant, channel, turn_id) = (turns.tenant, turns.channel, turns.id) and relation is null
            )
        ))
    limit %(limit)s
) as old
join turns on (turns.tenant, turns.window_id) = (%(tenant)s, old.id);

-- name: expire_traces
with blanked as (
    update traces set prompt = null, reply = null
    where tenant = %(tenant)s and prompt is not null and recorded_at < now() - make_interval(days => %(days)s)
    returning 1
), unrefused as (
    delete from rejections where tenant = %(tenant)s and (key <> '' or value <> '') and coalesce(
        (select done_at from windows where id = window_id) < now() - make_interval(days => %(days)s), true
    )
)
select count(*) from blanked;

-- name: waits_for_episodes
select windows.id from windows join tenants on tenants.id = tenant
where tenant = %(tenant)s and state = 'done' and not summarized and last_ts < now() - make_interval(days => keep_turns_days)
limit 1;
