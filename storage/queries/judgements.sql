-- name: same_pairs
select subject, slot, one, other from verdicts where tenant = %(tenant)s and subject = any(%(subjects)s) and same;

-- name: rulings
select subject, key, audience, accept, op, value, channel, turn_ids, actor, ruled_at, pinned
from rulings where tenant = %(tenant)s and subject = any(%(subjects)s) and undone_at is null;

-- name: nominate
insert into verdicts (tenant, subject, slot, id, one, other)
select %(tenant)s, subject, slot, id, one, other from jsonb_populate_recordset(null::verdicts, %(rows)s)
on conflict do nothing;

-- name: nominated
select subject, slot, one, other from verdicts where tenant = %(tenant)s and same is null order by subject, id;

-- name: store_verdict
insert into verdicts (tenant, subject, slot, id, one, other, same, decided_by, decided_at)
values (%(tenant)s, %(subject)s, %(slot)s, %(id)s, %(one)s, %(other)s, %(same)s, %(decided_by)s, now())
on conflict (tenant, subject, id) do update
set same = excluded.same, decided_by = excluded.decided_by, decided_at = excluded.decided_at;

-- name: forget
delete from verdicts using unnest(%(subjects)s::text[], %(spellings)s::text[]) as gone (subject, spelling)
where verdicts.tenant = %(tenant)s and verdicts.subject = gone.subject and gone.spelling in (one, other);
