-- name: private_among
select id from channels where tenant = %(tenant)s and id = any(%(channels)s) and audience_of(id, visibility) <> '';

-- name: update
insert into channels as stored (tenant, id, name, named_at, visibility, visibility_at, guild)
select %(tenant)s, id, name, named_at, visibility, visibility_at, guild
from jsonb_populate_recordset(null::channels, %(rows)s)
order by id
on conflict (tenant, id) do update set
    name = case when stored.named_at is null or excluded.named_at >= stored.named_at
                then excluded.name else stored.name end,
    guild = coalesce(excluded.guild, stored.guild),
    named_at = greatest(stored.named_at, excluded.named_at),
    visibility = case when stored.visibility = 'dm' or excluded.visibility = 'public'
                      then stored.visibility else excluded.visibility end,
    visibility_at = greatest(stored.visibility_at, excluded.visibility_at);

-- name: make_public
-- The time is recorded for a public channel too, so that the same request cannot undo a later closing.
update channels set visibility = 'public', visibility_at = coalesce(%(asked_at)s, now())
where (tenant, id) = (%(tenant)s, %(channel)s) and visibility <> 'dm'
    and coalesce(%(asked_at)s::timestamptz > visibility_at, true);

-- name: excluded_among
select id from channels where tenant = %(tenant)s and id = any(%(channels)s) and excluded;

-- name: exclude
update channels set excluded = %(excluded)s where (tenant, id) = (%(tenant)s, %(channel)s);

-- name: of_tenant
select id, name, visibility, excluded from channels where tenant = %(tenant)s order by name, id;
