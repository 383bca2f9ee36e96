-- name: same_pairs
select subject, slot, one, other from verdicts where tenant = %(tenant)s and subject = any(%(subjects)s) and same;

-- name: rulings
select subject, audience_among(tenant, channels) as audience, key, action, value, ends, sources, since, ruled_at, pinned,
       holder_source, holder_value, challenger_claim, decision_id, kind = 'fact' as amends
from rulings
where tenant = %(tenant)s and subject = any(%(subjects)s) and undone_at is null and kind in ('conflict', 'fact');

-- name: nominate
insert into verdicts (tenant, subject, slot, id, one, other)
select %(tenant)s, subject, slot, id, one, other from jsonb_populate_recordset(null::verdicts, %(rows)s)
on conflict do nothing;

-- name: nominated
select subject, slot, one, other from verdicts where tenant = %(tenant)s and same is null and attempts < %(attempts)s
order by attempts, subject, id limit %(limit)s;

-- name: undecided
select id from verdicts where tenant = %(tenant)s and subject = %(subject)s and id = %(id)s and same is null;

-- name: count_attempt
update verdicts set attempts = verdicts.attempts + 1 from jsonb_populate_recordset(null::verdicts, %(rows)s) as asked
where (verdicts.tenant, verdicts.subject, verdicts.id) = (%(tenant)s, asked.subject, asked.id);

-- name: same_count
select count(*) from verdicts where tenant = %(tenant)s and same;

-- name: decided_by
select subject, slot, one, other, same from verdicts
where tenant = %(tenant)s and subject = any(%(subjects)s) and decided_by = any(%(deciders)s);

-- name: reopen
update verdicts set same = null, decided_by = null
from jsonb_populate_recordset(null::verdicts, %(rows)s) as stale
where (verdicts.tenant, verdicts.subject, verdicts.id) = (%(tenant)s, stale.subject, stale.id);

-- name: mentions
-- The values in each audience's latest claims. Each has its own limit, so a busy private channel crowds out no other.
select asked.subject, asked.key, used.value, fold.audience, used.asserted, min(said_at) as first_said,
       max(said_at) as last_said
from unnest(%(subjects)s::text[], %(slots)s::text[], %(keys)s::text[]) as asked (subject, slot, key)
cross join lateral (select audience from slots where (tenant, subject, slot) = (%(tenant)s, asked.subject, asked.slot) offset 0) as fold
cross join lateral (
    select * from claims
    where (tenant, subject, key) = (%(tenant)s, asked.subject, asked.key) and retired_at is null and fold.audience = coalesce(
        (select audience_of(id, visibility) from channels where (tenant, id) = (%(tenant)s, claims.channel)), ''
    )
    order by said_at desc, id limit %(limit)s
) as claims
cross join lateral (
    values (claims.value, not claim_ends(op, valid_to, said_at)), (target, false)
) as used (value, asserted)
where used.value <> ''
group by asked.subject, asked.key, used.value, fold.audience, used.asserted
order by last_said desc, used.value;

-- name: store_verdict
insert into verdicts (tenant, subject, slot, id, one, other, same, decided_by, decided_at, reason)
values (%(tenant)s, %(subject)s, %(slot)s, %(id)s, %(one)s, %(other)s, %(same)s, %(decided_by)s, now(), %(reason)s)
on conflict (tenant, subject, id) do update
set same = excluded.same, decided_by = excluded.decided_by, decided_at = excluded.decided_at, reason = excluded.reason;

-- name: pairs
select subject, slot, one, other from verdicts where tenant = %(tenant)s and subject = any(%(subjects)s);

-- name: drop
delete from verdicts using jsonb_populate_recordset(null::verdicts, %(rows)s) as gone
where (verdicts.tenant, verdicts.subject, verdicts.id) = (%(tenant)s, gone.subject, gone.id);

-- name: verdicts
select verdicts.id, subject, name_of(tenant, %(audience)s, subject) as subject_name, slot, one, other, same, decided_by,
       decided_at, reason
from verdicts
where verdicts.tenant = %(tenant)s and (%(subject)s::text is null or subject = %(subject)s)
    and (%(id)s::text is null or verdicts.id = %(id)s)
order by same is not false desc, decided_at desc, subject, verdicts.id
limit %(limit)s;

-- name: ever_decided
select id from verdicts where (tenant, subject, id) = (%(tenant)s, %(subject)s, %(id)s) and decided_at is not null;
