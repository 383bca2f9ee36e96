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

-- name: lock_leasing
select pg_advisory_xact_lock(hashtextextended(%(tenant)s, 7));

-- name: lease
-- Lease the most urgent window and, unless it is live, as many of the next as fit in one call with it. They must have
-- its audience. A tenant that `lock_exclusive` holds is passed over, since its windows would tie up threads.
with first as (
    select id, channel, live, due_at, pack_limit from windows
    where tenant = %(tenant)s and state = 'ready' and due_at <= now() and (live or not %(only_live)s)
        and (select pg_try_advisory_xact_lock_shared(hashtextextended(%(tenant)s, 1)))
    order by live desc, due_at, id
    limit 1
    for update skip locked
), alike as (
    select later.* from first
    cross join lateral (
        select id, channel, due_at, turns, pack_limit from windows
        where tenant = %(tenant)s and state = 'ready' and live = false and (due_at, id) >= (first.due_at, first.id)
            and due_at <= now()
        order by live desc, due_at, id
        limit case when first.live or %(bytes)s = 0 then 0 else %(turns)s end
    ) as later
    where later.pack_limit is not distinct from first.pack_limit and (later.channel = first.channel or not exists (
        select from channels
        where tenant = %(tenant)s and id in (first.channel, later.channel) and audience_of(id, visibility) <> '' offset 0
    ))
), fitting as (
    select id from (
        select id, pack_limit, count(*) over so_far as windows, sum(turns) over so_far as turns,
               sum((select sum(octet_length(text)) from turns where window_id = alike.id)) over so_far as bytes
        from alike
        window so_far as (order by due_at, id)
    ) as packed
    where turns <= %(turns)s and bytes <= %(bytes)s and windows <= coalesce(pack_limit, windows)
    union
    select id from first
), taken as (
    select locked.id from fitting
    cross join lateral (select id, state from windows where id = fitting.id for update skip locked) as locked
    where locked.state = 'ready'
), served as (
    update tenant_service set served_at = clock_timestamp() where tenant = %(tenant)s and exists (select from first)
)
update windows
set state = 'leased', attempts = attempts + 1, lease_token = %(token)s, lease_until = now() + %(duration)s
where id = any(array(select id from taken))
returning id, attempts, stalls;

-- name: hold
-- Commits lock their windows in this order, so that none deadlock.
select found.id, found.turns from (select unnest(%(windows)s::bigint[]) as id order by 1) as asked
cross join lateral (select id, turns, tenant, lease_token from windows where id = asked.id for no key update) as found
where (found.tenant, found.lease_token) = (%(tenant)s, %(token)s);

-- name: held
-- A fragment: the windows that a lease still holds. It never waits for a writer, which locks windows in any order. One
-- that is passed over is being reopened, or else its lease runs out.
select found.id from unnest(%(windows)s::bigint[]) as asked (id)
cross join lateral (select id, tenant, lease_token from windows where id = asked.id for no key update skip locked) as found
where (found.tenant, found.lease_token) = (%(tenant)s, %(token)s)

-- name: renew
update windows set lease_until = now() + %(duration)s where id = any(array(select id from ({held}) as held));

-- name: leave
-- A window that has failed by itself goes to the back of the queue, so that it holds up no other.
update windows
set state = %(state)s, attempts = coalesce(%(attempts)s, attempts - 1), error = %(error)s,
    pack_limit = coalesce(%(pack_limit)s, pack_limit), due_at = case when %(keep_place)s then due_at else now() end,
    lease_token = null, lease_until = null
where id = any(array(select id from ({held}) as held));

-- name: complete
update windows
set state = 'done', attempts = 0, error = null, pack_limit = null, lease_token = null, lease_until = null, done_at = now(),
    claims = (%(claims)s::integer[])[array_position(%(windows)s::bigint[], id)], extractor = %(extractor)s
where id = any(array(select id from ({held}) as held));

-- name: record_server_error
update windows set stalls = stalls + 1 where id = any(array(select id from ({held}) as held));

-- name: expired
select tenant, array_agg(id order by id) as ids, lease_token as token, max(attempts) as attempts, max(stalls) as stalls
from windows where state = 'leased' and lease_until < now() group by tenant, lease_token;

-- name: unpark
update windows set state = 'ready', attempts = 0, stalls = 0, pack_limit = null, due_at = now()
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
