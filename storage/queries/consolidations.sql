-- name: abandon_dead
update consolidations
set finished_at = clock_timestamp(), report = '{"stopped": "its process ended before it had finished"}', lease_until = null
where tenant = %(tenant)s and finished_at is null and lease_until < now();

-- name: begin
insert into consolidations (tenant, lease_until) values (%(tenant)s, now() + %(lease)s) on conflict do nothing
returning started_at;

-- name: renew
update consolidations set lease_until = now() + %(lease)s
where (tenant, started_at) = (%(tenant)s, %(started_at)s) and finished_at is null;

-- name: finish
-- The latest run's own report says whether it failed.
with replaced as (delete from chore_failures where (tenant, chore) = (%(tenant)s, 'consolidation'))
update consolidations set finished_at = clock_timestamp(), report = %(report)s, lease_until = null
where (tenant, started_at) = (%(tenant)s, %(started_at)s);

-- name: mark_dormant
with before as (select slept_at(%(tenant)s, null) as at),
marked as (
    update consolidations set slept_at = clock_timestamp() where (tenant, started_at) = (%(tenant)s, %(started_at)s)
    returning slept_at as at
)
select id, subject, audience from facts, before, marked
where tenant = %(tenant)s and recorded_to is null and not hidden and standing = 'timeline' and coalesce(valid_to > now(), true)
    and is_dormant(strength, confirmed_at, half_life_days, recorded_from, marked.at)
    and not is_dormant(strength, confirmed_at, half_life_days, recorded_from, before.at);

-- name: due_tenants
-- The tenants whose nightly run is due: since three o'clock, their time, none has got as far as marking dormant facts,
-- and none is running. Nights are compared as local dates, because three o'clock comes twice when the clocks go back.
select id from tenants
cross join lateral (select ((%(now)s at time zone timezone) - interval '3 hours')::date) as latest (night)
where (%(only)s::text is null or id = %(only)s)
    and ((created_at at time zone timezone) - interval '3 hours')::date < night and not exists (
    select from consolidations
    where tenant = tenants.id and started_at > %(now)s - interval '2 days'
        and ((started_at at time zone timezone) - interval '3 hours')::date >= night
        and (slept_at is not null or lease_until > now())
)
order by id;

-- name: reports
select started_at, finished_at, report from consolidations where tenant = %(tenant)s order by started_at desc limit %(limit)s;

-- name: due_profiles
select distinct subject, audience from slots
where tenant = %(tenant)s and not exists (
    select from profiles
    where (tenant, subject, audience) = (slots.tenant, slots.subject, slots.audience) and coalesce(due_at > now(), true)
)
order by audience, subject;

-- name: store_profiles
with fresh as (
    select * from jsonb_populate_recordset(null::profiles, %(rows)s) as written
    where exists (select from slots where (tenant, subject, audience) = (%(tenant)s, written.subject, written.audience) offset 0)
),
stored as (
    insert into profiles (tenant, subject, audience, text, facts, due_at)
    select %(tenant)s, subject, audience, text, facts, due_at from fresh
    on conflict (tenant, subject, audience) do update set
        (text, facts, due_at) = (excluded.text, excluded.facts, excluded.due_at),
        written_at = case when profiles.text = excluded.text then profiles.written_at else now() end
)
select count(*) from fresh
where text <> '' and text is distinct from (
    select text from profiles where (tenant, subject, audience) = (%(tenant)s, fresh.subject, fresh.audience)
);

-- name: faded_by_key
select key, count(distinct id) from facts
where tenant = %(tenant)s and recorded_to is null and not hidden and standing = 'timeline' and tstzrange(valid_from, valid_to) @> now()
    and decayed(strength, confirmed_at, half_life_days, now()) < %(weight)s
group by key;
