-- name: note_failure
insert into chore_failures (tenant, chore, reason) select id, %(chore)s, %(reason)s from tenants where id = %(tenant)s
on conflict (tenant, chore) do update set reason = excluded.reason;

-- name: note_success
delete from chore_failures where (tenant, chore) = (%(tenant)s, %(chore)s);
