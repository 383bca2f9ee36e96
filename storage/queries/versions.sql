-- name: copies
-- The facts whose id starts so, and the amended ones, whose id a new extraction may have replaced.
select id, audience, subject, true as is_live from facts
where tenant = %(tenant)s and id >= %(prefix)s and id < %(prefix)s || 'g' and recorded_to is null and not hidden
    and (%(audience)s::text is null or may_see(%(audience)s, audience))
union
select fact_id, audience_among(tenant, channels) collate "C", subject, false from rulings
where tenant = %(tenant)s and fact_id >= %(prefix)s and fact_id < %(prefix)s || 'g'
    and (%(audience)s::text is null or may_see(%(audience)s, audience_among(tenant, channels)))
order by is_live desc, audience, id limit 100;

-- name: evidence
select fact_id, claims.* from unnest(%(slots)s::text[], %(ids)s::text[]) as asked (slot, id)
cross join lateral (
    select fact_id, claim_id from evidence_for(%(audience)s, %(known_at)s)
    where (tenant, subject, slot, fact_id) = (%(tenant)s, %(subject)s, asked.slot, asked.id)
        and audience = any(array['', %(audience)s])
    offset 0
) as evidence
cross join lateral (select * from claims where (tenant, id) = (%(tenant)s, claim_id) offset 0) as claims;

-- name: stored
select id, audience, ended_by from unnest(%(ids)s::text[]) as asked (wanted)
cross join lateral (select * from facts_for(%(audience)s, null) where (tenant, id) = (%(tenant)s, wanted) limit 1) as fact;

-- name: slots_of_entries
select wanted as id, slot from unnest(%(ids)s::text[]) as asked (wanted)
cross join lateral (
    select slot from decisions where (tenant, id) = (%(tenant)s, wanted) and may_see(%(audience)s, audience)
    order by audience desc limit 1
) as decision;

-- name: tags
select asked.subject, asked.slot, md5(concat(shown.facts, (
    select string_agg(extract(epoch from ruled_at) || action, ' ' order by ruled_at, action) from rulings
    where (tenant, subject) = (%(tenant)s, asked.subject) and key = any(shown.keys || asked.slot) and undone_at is null
        and kind in ('conflict', 'fact') and may_see(%(audience)s, audience_among(tenant, channels))
))) as tag
from unnest(%(subjects)s::text[], %(slots)s::text[]) as asked (subject, slot)
cross join lateral (
    select array_agg(distinct key) as keys, string_agg(concat_ws(
        ' ', id, standing, authority, strength, extract(epoch from valid_from), extract(epoch from valid_to),
        extract(epoch from confirmed_at)
    ), ' ' order by id) as facts
    from (
        select * from facts_for(%(audience)s, null) where (tenant, subject, slot) = (%(tenant)s, asked.subject, asked.slot)
        order by coalesce(valid_from, confirmed_at) desc, id desc limit %(limit)s
    ) as latest
) as shown;

-- name: slots
-- Each step of the recursion is one probe of an index, however many versions a slot has.
with recursive listed (slot) as (
    (
        select slot from facts_for(%(audience)s, %(known_at)s)
        where (tenant, subject) = (%(tenant)s, %(subject)s) and slot >= %(start)s order by slot limit 1
    )
    union all
    select (
        select slot from facts_for(%(audience)s, %(known_at)s) as fact
        where (tenant, subject) = (%(tenant)s, %(subject)s) and fact.slot > listed.slot order by slot limit 1
    ) from listed where slot is not null
)
select slot from listed where slot is not null limit %(limit)s;

-- name: latest
select asked.slot, latest.id from unnest(%(slots)s::text[]) as asked (slot)
cross join lateral (
    select id, coalesce(valid_from, confirmed_at) as start from facts_for(%(audience)s, %(known_at)s)
    where (tenant, subject, slot) = (%(tenant)s, %(subject)s, asked.slot)
        and (coalesce(valid_from, confirmed_at), id) <= (coalesce(%(until)s::timestamptz, 'infinity'), %(last_id)s)
    order by coalesce(valid_from, confirmed_at) desc, id desc limit %(limit)s
) as latest
order by asked.slot, start desc, id desc;

-- name: holding
select id from facts_for(%(audience)s, %(known_at)s)
where (tenant, subject) = (%(tenant)s, %(subject)s) and standing = 'timeline' and coalesce(valid_to > %(at)s, true)
order by valid_from > %(at)s, confirmed_at desc, id limit %(limit)s;
