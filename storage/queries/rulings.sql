-- name: decisions_starting_with
select id, audience, subject from decisions
where tenant = %(tenant)s and id >= %(prefix)s and id < %(prefix)s || 'g'
    and not hidden and (%(audience)s::text is null or may_see(%(audience)s, audience))
order by id, audience limit 100;

-- name: claims
select * from claims where tenant = %(tenant)s and id = any(%(ids)s);

-- name: repeats
-- The claims that have since added their evidence to the same version. For hearsay, only those made before the subject
-- next spoke of it count.
select claims.* from evidence_for(%(audience)s, null) as first
join evidence_for(%(audience)s, null) as further using (tenant, subject, slot, fact_id)
join claims on (claims.tenant, claims.id) = (further.tenant, further.claim_id)
where (first.tenant, first.claim_id) = (%(tenant)s, %(claim)s) and said_at >= %(since)s
    and not (%(is_hearsay)s and exists (
        select from evidence_for(%(audience)s, null) as evidence
        join claims as own on (own.tenant, own.id) = (evidence.tenant, evidence.claim_id)
        where (evidence.tenant, evidence.subject, evidence.slot) = (first.tenant, first.subject, first.slot)
            and own.speaker = own.subject and not own.secondhand and own.said_at between %(since)s and claims.said_at
    ));

-- name: add
insert into rulings ({columns}) values ({values});

-- name: undo
update rulings set undone_at = clock_timestamp(), undone_by = %(actor)s, undo_reason = %(reason)s
where (tenant, id) = (%(tenant)s, %(id)s)
returning action, sources, channels;

-- name: trail
select rulings.id, decision_id, subject, name_of(tenant, %(audience)s, subject) as subject_name, key, action, value, ends,
       pinned, actor, reason, ruled_at, undone_at, undone_by, undo_reason, rule, outcome, overturns
from rulings
where rulings.tenant = %(tenant)s and may_see(%(audience)s, audience_among(rulings.tenant, channels))
    and (%(subject)s::text is null or subject = %(subject)s)
    and (%(decision)s::text is null or decision_id = %(decision)s or rulings.id = %(ruling)s)
order by ruled_at desc
limit %(limit)s;

-- name: in_force
select id, decision_id, subject, key, ends, action, value, sources, pinned, actor, reason, ruled_at
from rulings
where tenant = %(tenant)s and subject = any(%(subjects)s) and undone_at is null
    and may_see(%(audience)s, audience_among(tenant, channels))
order by ruled_at;

-- name: cases
select key, rule, action, confidence, challenger_weight, holder_strength, holder_age_days from rulings
where tenant = %(tenant)s and undone_at is null and may_see(%(audience)s, audience_among(tenant, channels));

-- name: overturn_counts
select rule, key, rulings, overturned from overturn_counts(%(audience)s) where tenant collate "C" = %(tenant)s
order by overturned desc, rule collate "C", key collate "C";

-- name: citing
select id, subject, action, value, sources, holder_source, holder_value from rulings
where tenant = %(tenant)s and (holder_source = any(%(sources)s) or sources && %(sources)s::text[]);

-- name: audience
select audience_among(tenant, channels) as audience from rulings where (tenant, id) = (%(tenant)s, %(id)s);

-- name: remove
delete from rulings where (tenant, id) = (%(tenant)s, %(id)s);

-- name: narrow
with blanked as (
    update claims set op = 'assert', target = null
    where tenant = %(tenant)s and id = any(%(sources)s) and %(action)s = 'set' and %(holder_is_gone)s
)
update rulings set
    sources = %(sources)s, reason = %(gone)s, undo_reason = case when undone_at is not null then %(gone)s end,
    holder_source = case when not %(holder_is_gone)s then holder_source end,
    holder_value = case when not %(holder_is_gone)s then holder_value end
where (tenant, id) = (%(tenant)s, %(id)s);

-- name: drop_targets_from
update claims set op = 'assert', target = null from rulings
where rulings.tenant = %(tenant)s and action = 'set' and %(channel)s = any(channels)
    and claims.tenant = rulings.tenant and claims.id = any(sources) and claims.channel <> %(channel)s;
