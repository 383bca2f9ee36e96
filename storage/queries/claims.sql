-- name: add
-- A verdict's id is that of its pair, so one that comes back may say something else than it did.
insert into claims as stored (
    tenant, extractor, schema_version, id, subject, key, value, speaker, said_at, op, target, valid_from, valid_to,
    confidence, channel, turn_id, position, doubt, relation, quote, source_turns, given_subject, given_speaker,
    token, secondhand
)
select %(tenant)s, %(extractor)s, %(version)s, id, subject, key, value, speaker, said_at, op, target, valid_from,
       valid_to, confidence, channel, turn_id, position, doubt, relation, quote, source_turns, given_subject, given_speaker,
       token, secondhand
from jsonb_populate_recordset(null::claims, %(rows)s)
on conflict (tenant, id) do update set
    retired_at = null, relation = excluded.relation, doubt = excluded.doubt,
    extractor = case when excluded.relation is null then stored.extractor else excluded.extractor end
where stored.retired_at is not null
returning id;

-- name: extracted_from
select claims.* from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (
    select * from claims where (tenant, channel, turn_id) = (%(tenant)s, asked.channel, asked.id) offset 0
) as claims
where claims.extractor is not null and claims.relation is null and claims.retired_at is null;

-- name: retire
update claims set retired_at = now() where tenant = %(tenant)s and id = any(%(ids)s) and retired_at is null;

-- name: delete
delete from claims where tenant = %(tenant)s and id = any(%(ids)s);

-- name: drop_quotes
update claims set quote = null where tenant = %(tenant)s and id = any(%(ids)s) and quote is not null
returning subject, said_at;

-- name: ever_made
select * from claims where (tenant, subject) = (%(tenant)s, %(subject)s) and key = any(%(keys)s);

-- name: own_word
-- A turn's own date may lie in the future, but it was not said after it was received.
select claims.* from claims
left join turns on (turns.tenant, turns.channel, turns.id) = (claims.tenant, claims.channel, turn_id)
where (claims.tenant, subject, speaker) = (%(tenant)s, %(person)s, %(person)s) and key = any(%(keys)s)
    and relation is null and least(said_at, received_at, recorded_at) <= %(until)s;

-- name: in_force
select claims.*, audience_of(channels.id, visibility) as audience
from unnest(%(subjects)s::text[], %(keys)s::text[]) as asked (subject, key)
cross join lateral (select * from claims where (tenant, subject, key) = (%(tenant)s, asked.subject, asked.key) offset 0) as claims
left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
where claims.retired_at is null;

-- name: keys_of
select subject, key from claims where tenant = %(tenant)s and (%(subjects)s::text[] is null or subject = any(%(subjects)s))
union
select subject, slot from slots where tenant = %(tenant)s and (%(subjects)s::text[] is null or subject = any(%(subjects)s));

-- name: concerning
select * from claims
where tenant = %(tenant)s and (subject = any(%(subjects)s) or speaker = any(%(subjects)s) or channel = %(channel)s);

-- name: spellings
select distinct subject, key, value, target, audience_of(channels.id, visibility) = '' as is_public
from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
where claims.tenant = %(tenant)s and subject = any(%(subjects)s);

-- name: subjects_in_channels
-- A ruling follows the visibility of its channels even after their claims have gone.
select subject from claims where tenant = %(tenant)s and channel = any(%(channels)s)
union
select subject from rulings where tenant = %(tenant)s and channels && %(channels)s::text[] and subject is not null;
