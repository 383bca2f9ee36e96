-- name: private_among
select id from channels where tenant = %(tenant)s and id = any(%(channels)s) and visibility <> 'public';

-- name: update
insert into channels as stored (tenant, id, name, named_at, visibility, visibility_at, guild)
select %(tenant)s, id, name, named_at, coalesce(visibility, 'public'), visibility_at, guild
from jsonb_populate_recordset(null::channels, %(rows)s)
order by id
on conflict (tenant, id) do update set
    name = case when stored.named_at is null or excluded.named_at >= stored.named_at
                then excluded.name else stored.name end,
    guild = coalesce(excluded.guild, stored.guild),
    named_at = greatest(stored.named_at, excluded.named_at),
    visibility = case when %(may_move)s
                           and (excluded.visibility <> 'public' or excluded.visibility_at > stored.visibility_at)
                      then excluded.visibility else stored.visibility end,
    visibility_at = case when stored.visibility = 'public' and excluded.visibility <> 'public'
                         then excluded.visibility_at else greatest(stored.visibility_at, excluded.visibility_at) end;

-- name: exclude
update channels set excluded = %(excluded)s where (tenant, id) = (%(tenant)s, %(channel)s);

-- name: of_tenant
select id, name, visibility, excluded from channels where tenant = %(tenant)s order by name, id;

-- name: hold_closed
update channels set visibility_at = case when %(held)s then timestamptz '9999-01-01Z' else '1900-01-01Z' end
where (tenant, id) = (%(tenant)s, %(channel)s) and visibility <> 'public';
