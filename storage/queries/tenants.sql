-- name: register
with added as (
    insert into tenants (id, daily_tokens, keep_turns_days, keep_traces_days, timezone)
    select %(tenant)s, daily_tokens, keep_turns_days, keep_traces_days, coalesce(timezone, 'UTC')
    from (select) as new left join tenant_defaults on %(with_defaults)s
    on conflict do nothing returning id
)
insert into tenant_service (tenant) select id from added;

-- name: exists
select exists (select from tenants where id = %(tenant)s) or exists (select from tokens where tenant = %(tenant)s) as exists;

-- name: catalogue
select catalogue from tenants where id = %(tenant)s;

-- name: set_catalogue
update tenants set catalogue = %(catalogue)s where id = %(tenant)s;

-- name: set_instructions
update tenants set instructions = %(instructions)s where id = %(tenant)s;

-- name: budget
select
    case when exists (select from tenants where id = %(tenant)s) then (select daily_tokens from tenants where id = %(tenant)s)
         else (select daily_tokens from tenant_defaults) end as daily_tokens,
    tokens_today(%(tenant)s) as tokens_today,
    date_trunc('day', now(), 'UTC') + interval '24 hours' as renews_at;

-- name: set_daily_tokens
update tenants set daily_tokens = %(tokens)s where id = %(tenant)s;

-- name: over_budget
select tenant from tenants_over_budget where tenant = any(%(tenants)s) order by tenant;

-- name: copy_settings
update tenants set catalogue = original.catalogue, instructions = original.instructions
from tenants as original
where tenants.id = %(tenant)s and original.id = %(like)s;

-- name: timezone
-- A file's times are read in the tenant's zone before its first turn creates it.
select coalesce((select timezone from tenants where id = %(tenant)s), (select timezone from tenant_defaults), 'UTC') as timezone;

-- name: set_timezone
update tenants set timezone = %(timezone)s
where id = %(tenant)s and exists (select from pg_timezone_names where name = %(timezone)s);

-- name: prompt_settings
select catalogue, instructions from tenants where id = %(tenant)s;

-- name: known
-- A fragment: every tenant, with those that have only a token so far, and without those that `eval` makes for a run.
select id as tenant from tenants where id !~ '^eval-[0-9a-f]+-[0-9]+$' or length(split_part(id, '-', 2)) <> 16
union
select tenant from tokens where revoked_at is null and tenant is not null

-- name: names
select tenant from ({known}) as known order by tenant;

-- name: overview
-- An open window is due once its conversation has been silent for long enough.
with uncut as (
    select tenant, sum(turns) as turns, min(latest) + %(silence)s as due_at from (
        select tenant, count(*) as turns, max(received_at) as latest from turns where window_id is null
        group by tenant, channel, thread
    ) as conversations group by tenant
), queued as (
    select tenant, sum(turns) as turns, min(due_at) as due_at from (
        select tenant, turns, due_at from windows where state = 'ready'
        union all select tenant, turns, due_at from windows where state = 'leased'
    ) as unread group by tenant
), parked as (
    select tenant, sum(turns) as turns from windows where state = 'parked' group by tenant
), moving as (
    select distinct tenant from windows where done_at > now() - %(stalled_after)s
), failing as (
    select tenant, jsonb_object_agg(chore, reason) as chores from chore_failures group by tenant
), troubled as (
    select tenant, jsonb_agg(jsonb_build_object('id', id, 'state', state, 'reason', reason) order by id) as receivers
    from ({with_state}) as receivers where state <> 'ok' group by tenant
), used as materialized (
    select tenant, tokens_today(tenant) as tokens_today from ({known}) as known
    where %(only)s::text is null or tenant = %(only)s
)
select tenant, (coalesce(uncut.turns, 0) + coalesce(queued.turns, 0))::bigint as pending,
       (select count(*) from refused where tenant = used.tenant) as refused,
       coalesce(parked.turns, 0) as parked, tokens_today, daily_tokens, coalesce(chores, '{{}}') as failing_chores,
       coalesce(receivers, '[]') as troubled_receivers,
       night.started_at as last_night, nullif(night.stopped, %(budget_spent)s) as night_failure,
       case when least(uncut.due_at, queued.due_at) <= now() then least(uncut.due_at, queued.due_at) end as waiting_since,
       not exists (select from heartbeats where name = 'sweep' and at > now() - %(sweep_overdue)s) as is_unswept,
       least(uncut.due_at, queued.due_at) < now() - %(stalled_after)s and moving.tenant is null as is_unmoved,
       created_at < now() - %(night_overdue)s and not exists (
           select from consolidations where tenant = used.tenant and started_at > now() - %(night_overdue)s
               and (finished_at is not null or lease_until > now()) and report ->> 'stopped' is null
       ) as is_night_overdue
from used
left join tenants on tenants.id = tenant
left join uncut using (tenant)
left join queued using (tenant)
left join parked using (tenant)
left join moving using (tenant)
left join failing using (tenant)
left join troubled using (tenant)
left join lateral (
    select started_at,
           case when finished_at is null then 'its process ended before it had finished' else report ->> 'stopped' end
    from consolidations where tenant = used.tenant and (finished_at is not null or lease_until < now())
    order by started_at desc limit 1
) as night (started_at, stopped) on true
order by tenant;

-- name: limit_lock_waits
select set_config('lock_timeout', %(patience)s, true);

-- name: defaults
select daily_tokens, keep_turns_days, keep_traces_days, timezone from tenant_defaults;

-- name: set_defaults
insert into tenant_defaults (daily_tokens, keep_turns_days, keep_traces_days, timezone)
select %(daily_tokens)s, %(keep_turns_days)s, %(keep_traces_days)s, name from pg_timezone_names where name = %(timezone)s
on conflict (is_only_row) do update set (daily_tokens, keep_turns_days, keep_traces_days, timezone)
    = (excluded.daily_tokens, excluded.keep_turns_days, excluded.keep_traces_days, excluded.timezone);

-- name: with_other_vectors
select id, vector_space from tenants where vector_space <> %(model)s and (%(only)s::text is null or id = %(only)s) order by id;
