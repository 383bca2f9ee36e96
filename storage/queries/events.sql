-- name: add
insert into events (tenant, audience, unless, type, reference, backfill, at)
select %(tenant)s, audience, unless, type, reference, %(backfill)s, %(now)s
from jsonb_to_recordset(%(rows)s) as added (audience text, unless text[], type text, reference text);

-- name: add_removals
-- End the versions that go with these claims. A channel's readers hear the public event, if there is one.
with going as (
    select fact.* from unnest(%(claims)s::text[]) as claim (id)
    cross join lateral (select * from facts where (tenant, first_claim) = (%(tenant)s, claim.id) offset 0) as fact
    where recorded_to is null and not hidden and standing <> all(%(untold)s)
)
insert into events (tenant, audience, type, reference)
select tenant, audience, 'fact.ended', id
from (select *, bool_or(audience = '') over (partition by id) as is_public from going) as going
where audience = '' or not is_public
order by id, audience;

-- name: add_forgetting
insert into events (tenant, audience, type, reference)
select %(tenant)s, audience, %(type)s, encode(sha256(convert_to(%(person)s, 'UTF8')), 'hex')
from unnest(%(audiences)s::text[]) as audience;

-- name: audiences_knowing
select audience_of(id, visibility) as audience from channels
where tenant = %(tenant)s and id in (
    select channel from people where (tenant, id) = (%(tenant)s, %(person)s)
    union
    select channel from turns where (tenant, author) = (%(tenant)s, %(person)s)
)
union
select audience from slots where (tenant, subject) = (%(tenant)s, %(person)s);

-- name: person_hashed
select id from (
    select people.id from people join channels on (channels.tenant, channels.id) = (people.tenant, channel)
    where people.tenant = %(tenant)s and may_see(%(audience)s, audience_of(channel, visibility))
    union
    select subject from slots where tenant = %(tenant)s and may_see(%(audience)s, audience)
    offset 0
) as known
where sha256(convert_to(id, 'UTF8')) = decode(%(hash)s, 'hex');

-- name: conflicts
select id, subject, key, outcome, rule, open from decisions_for(%(audience)s)
where tenant = %(tenant)s and id = any(%(ids)s) and voided_at is null;

-- name: oldest
-- The place before the oldest event that is kept. With nothing missing, its cursor is a hash of the tenant, the
-- installation and the tenant's last erasure, which holds even before the tenant's first write.
select id, position from (
    select first.id, first.position from unnest(%(audiences)s::text[]) as followed (audience)
    cross join lateral (
        select * from events where (tenant, audience) = (%(tenant)s, followed.audience) order by position limit 1
    ) as first
    where type = 'horizon'
    union all
    select left(encode(sha256(convert_to(concat(
        %(tenant)s, ' ', (select extract(epoch from min(applied_at)) from factfold_migrations),
        (select ' ' || extract(epoch from max(until)) from tombstones where (tenant, kind) = (%(tenant)s, 'tenant'))
    ), 'UTF8')), 'hex'), 32)::uuid, 0
) as places
order by position desc limit 1;

-- name: newest
select last.id from unnest(%(audiences)s::text[]) as followed (audience)
cross join lateral (
    select * from events where (tenant, audience) = (%(tenant)s, followed.audience) order by position desc limit 1
) as last
order by position desc limit 1;

-- name: position
select position from (select * from events where id = %(id)s offset 0) as event
where tenant = %(tenant)s and audience = any(%(audiences)s);

-- name: after
select id, type, reference, backfill, at, unless && %(audiences)s::text[] as is_overlaid
from unnest(%(audiences)s::text[]) as followed (audience)
cross join lateral (
    select * from events where (tenant, audience) = (%(tenant)s, followed.audience) and position > %(position)s
    order by position limit %(limit)s
) as next
order by position limit %(limit)s;

-- name: expire
-- Each audience's last old event stays as its horizon, so that a cursor which has missed nothing stays good.
with horizons as (
    select audience, max(position) as position from events
    where tenant = %(tenant)s and at < now() - %(kept)s and type <> 'horizon'
    group by audience
), dropped as (
    delete from events using horizons
    where (tenant, events.audience) = (%(tenant)s, horizons.audience) and events.position < horizons.position
)
update events set type = 'horizon', reference = '', unless = '{}' from horizons
where (tenant, events.audience, events.position) = (%(tenant)s, horizons.audience, horizons.position);

-- name: restart
with dropped as (delete from events where tenant = %(tenant)s)
insert into events (tenant, audience, type, reference) select id, '', 'horizon', '' from tenants where id = %(tenant)s;
