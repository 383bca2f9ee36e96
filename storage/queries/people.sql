-- name: update
insert into people as stored (tenant, id, name, named_at, is_bot)
select %(tenant)s, id, name, named_at, is_bot from jsonb_populate_recordset(null::people, %(rows)s) order by id
on conflict (tenant, id) do update set name = excluded.name, named_at = excluded.named_at, is_bot = excluded.is_bot
where excluded.named_at > coalesce(stored.named_at, '-infinity');

-- name: called
select id, name from people
where tenant = %(tenant)s and split_part(lower(name), ' ', 1) = any(%(words)s) and not is_bot
order by id;

-- name: names
select id, name from people where tenant = %(tenant)s and id = any(%(ids)s);
