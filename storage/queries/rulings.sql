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
update rulings set undone_at = clock_timestamp(), undone_by = %(actor)s, undo_reason = %(reason)s, undo_token = %(token)s
where (tenant, id) = (%(tenant)s, %(id)s)
returning subject, key, action, sources, channels;

-- name: trail
-- Here and in `cases`, `audience_among` is spelled out, since calling it for each row would take most of the time.
select id, kind, decision_id, fact_id, lesson_id, subject, name_of(tenant, %(audience)s, subject) as subject_name, key,
       action, value, case when action = 'set' then holder_value end as replaces, ends, pinned, actor, reason, token,
       ruled_at, undone_at, undone_by, undo_reason, undo_token, rule, outcome, overturns
from rulings
where tenant = %(tenant)s and not exists (
        select from unnest(channels) as drawn_on (channel) where not (
            select may_see(%(audience)s, audience_of(id, visibility)) from channels
            where (tenant, id) = (rulings.tenant, drawn_on.channel collate "C")
        )
    )
    and (%(subject)s::text is null or subject = %(subject)s)
    and (%(ids)s::bigint[] is null or id = any(%(ids)s) or decision_id = %(decision)s)
    and (%(before_id)s::bigint is null or ruled_at <= %(before_at)s and (ruled_at, id) < (%(before_at)s, %(before_id)s))
order by ruled_at desc, id desc
limit %(limit)s;

-- name: in_force
-- An ending says nothing of the conflict by which its value came to hold.
select id, decision_id, subject, key, ends, action, value, sources, pinned, actor, reason, ruled_at
from rulings
where tenant = %(tenant)s and subject = any(%(subjects)s) and undone_at is null
    and kind in ('conflict', 'fact') and action <> 'ended' and may_see(%(audience)s, audience_among(tenant, channels))
order by ruled_at;

-- name: about
select *, audience_among(tenant, channels) as audience from rulings
where (tenant, subject) = (%(tenant)s, %(subject)s) and kind in ('conflict', 'fact')
    and may_see(%(audience)s, audience_among(tenant, channels))
order by ruled_at desc, id desc
limit %(limit)s;

-- name: last_review
select * from rulings where (tenant, lesson_id) = (%(tenant)s, %(lesson)s) order by ruled_at desc, id desc limit 1;

-- name: last_setting
select * from rulings where tenant = %(tenant)s and subject is null and kind = 'setting' and key = %(key)s
order by ruled_at desc, id desc limit 1;

-- name: cases
select key, rule, action, overturns, confidence, challenger_weight, holder_strength, holder_age_days from rulings
where tenant = %(tenant)s and kind = 'conflict' and undone_at is null
    and not exists (
        select from unnest(channels) as drawn_on (channel) where not (
            select may_see(%(audience)s, audience_of(id, visibility)) from channels
            where (tenant, id) = (rulings.tenant, drawn_on.channel collate "C")
        )
    )
order by ruled_at desc
limit %(limit)s;

-- name: citing
select id, subject, action, value, sources, holder_source, holder_value, challenger_claim from rulings
where tenant = %(tenant)s
    and (holder_source = any(%(sources)s) or sources && %(sources)s::text[] or challenger_claim = any(%(claims)s));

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
