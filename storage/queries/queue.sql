-- name: tenants_in_turn
-- The next tenants to serve. Those with live turns go first, and one that has waited half a minute counts as live, so
-- that none starves.
select service.tenant from tenant_service as service
cross join lateral (
    select live from windows where tenant = service.tenant and state = 'ready' order by live desc limit 1
) as next
where (next.live or not %(only_live)s) and not exists (select from tenants_over_budget where tenant = service.tenant)
    and (%(tenants)s::text[] is null or service.tenant = any(%(tenants)s))
order by next.live or service.served_at < now() - interval '30 seconds' desc, service.served_at
limit 8;

-- name: lease
-- A tenant that `lock_exclusive` holds is passed over, since its windows would tie up threads that others can use.
with next as (
    select id from windows
    where tenant = %(tenant)s and state = 'ready' and due_at <= now() and (live or not %(only_live)s)
        and (select pg_try_advisory_xact_lock_shared(hashtextextended(%(tenant)s, 1)))
    order by live desc, due_at, id
    limit 1
    for update skip locked
), served as (
    update tenant_service set served_at = clock_timestamp() where tenant = %(tenant)s and exists (select from next)
)
update windows
set state = 'leased', attempts = attempts + 1, lease_token = gen_random_uuid(), lease_until = now() + %(duration)s
from next
where windows.id = next.id
returning tenant, windows.id as window_id, lease_token as token, attempts, stalls;

-- name: renew
update windows set lease_until = now() + %(duration)s
where tenant = %(tenant)s and id = %(window)s and lease_token = %(token)s;

-- name: hold
select turns from windows where tenant = %(tenant)s and id = %(window)s and lease_token = %(token)s for update;

-- name: leave
update windows
set state = %(state)s, attempts = %(attempts)s, error = %(error)s, due_at = now(), lease_token = null, lease_until = null
where tenant = %(tenant)s and id = %(window)s and lease_token = %(token)s;

-- name: complete
update windows
set state = 'done', attempts = 0, error = null, lease_token = null, lease_until = null, done_at = now(), claims = %(claims)s,
    extractor = %(extractor)s
where tenant = %(tenant)s and id = %(window)s and lease_token = %(token)s;

-- name: record_server_error
update windows set stalls = stalls + 1 where tenant = %(tenant)s and id = %(window)s and lease_token = %(token)s;

-- name: expired
select tenant, id as window_id, lease_token as token, attempts, stalls
from windows where state = 'leased' and lease_until < now();

-- name: unpark
update windows set state = 'ready', attempts = 0, stalls = 0, due_at = now()
where tenant = %(tenant)s and state = 'parked'
returning turns;

-- name: ready_count
select count(*) from (
    select from tenants
    cross join lateral (
        select from windows where tenant = tenants.id and state = 'ready' and due_at <= now() limit %(limit)s
    ) as due
    where tenants.id not in (select tenant from tenants_over_budget)
        and (%(tenants)s::text[] is null or tenants.id = any(%(tenants)s))
    limit %(limit)s
) as ready;

-- name: backlog
select
    (select count(*) from turns where tenant = any(%(tenants)s) and window_id is null)
    + (select coalesce(sum(turns), 0) from windows where tenant = any(%(tenants)s) and state = 'ready')
    + (select coalesce(sum(turns), 0) from windows where tenant = any(%(tenants)s) and state = 'leased') as pending,
    (select coalesce(sum(turns), 0) from windows where tenant = any(%(tenants)s) and state = 'parked') as parked;

-- name: deferred
select coalesce(sum(turns), 0) as turns from windows
where state = 'ready' and tenant = any(array(select tenant from tenants_over_budget where tenant = any(%(tenants)s)));
