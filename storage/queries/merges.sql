-- name: persons_of
select id, person from merged_ids where tenant = %(tenant)s and id = any(%(ids)s);

-- name: ids_of
select id from merged_ids where (tenant, person) = (%(tenant)s, %(person)s) order by id;

-- name: unmerge
delete from merged_ids where (tenant, id) = (%(tenant)s, %(id)s);

-- name: merge
with recorded as (insert into merged_ids (tenant, id, person) values (%(tenant)s, %(id)s, %(person)s))
insert into verdicts (tenant, subject, slot, id, one, other, same, decided_by, decided_at)
select tenant, %(person)s, slot, id, one, other, same, decided_by, decided_at
from verdicts where (tenant, subject) = (%(tenant)s, %(id)s)
on conflict do nothing;

-- name: move_claims
with ruled as (
    update rulings set subject = %(person)s, given_subject = nullif(%(id)s, %(person)s)
    where tenant = %(tenant)s and coalesce(given_subject, subject) = %(id)s
)
update claims set
    subject = case when coalesce(given_subject, subject) = %(id)s then %(person)s else subject end,
    given_subject = case when coalesce(given_subject, subject) = %(id)s then nullif(%(id)s, %(person)s) else given_subject end,
    speaker = case when coalesce(given_speaker, speaker) = %(id)s then %(person)s else speaker end,
    given_speaker = case when coalesce(given_speaker, speaker) = %(id)s then nullif(%(id)s, %(person)s) else given_speaker end
where tenant = %(tenant)s and %(id)s in (coalesce(given_subject, subject), coalesce(given_speaker, speaker))
returning *;
