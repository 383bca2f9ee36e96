-- name: among
select asked.kind, asked.id, found.until from unnest(%(kinds)s::text[], %(ids)s::text[]) as asked (kind, id)
cross join lateral (
    select until from tombstones where (tenant, kind, digest) = (%(tenant)s, asked.kind, id_digest(asked.id))
    order by until desc nulls first limit 1
) as found
union all
select 'excluded', id, null from channels where tenant = %(tenant)s and id = any(%(channels)s) and excluded
union all
(select 'any name', '', null from tombstones where (tenant, kind) = (%(tenant)s, 'name') order by digest limit 1);

-- name: people_in_any_tenant
select asked.id, nullif(max(coalesce(until, 'infinity')), 'infinity') as until
from unnest(%(ids)s::text[]) as asked (id)
cross join (select id from tenants union select tenant from tokens) as known (tenant)
join tombstones on (tombstones.tenant, kind, digest) = (known.tenant, 'person', id_digest(asked.id))
group by asked.id;

-- name: add
insert into tombstones as stored (tenant, kind, digest, until, erasure)
select %(tenant)s, %(kind)s, id_digest(id), case when not %(for_ever)s then clock_timestamp() end,
       coalesce(id_digest(%(erasure)s), '')
from unnest(%(ids)s::text[]) as id
on conflict (tenant, kind, digest, erasure) do update
set until = case when stored.until is not null then excluded.until end, left_on = current_date;

-- name: add_for_facts
insert into tombstones as stored (tenant, kind, digest, until)
select %(tenant)s, 'fact', id_digest(id), coalesce(%(until)s, clock_timestamp()) from unnest(%(ids)s::text[]) as id
on conflict (tenant, kind, digest, erasure) do update
set until = greatest(stored.until, excluded.until), left_on = current_date;

-- name: add_for_turns
-- That of an expired turn records when its text was written, so that only a later edit brings it back.
insert into tombstones as stored (tenant, kind, digest, until)
select distinct %(tenant)s, %(kind)s, turn_digest(channel, id), (
    select coalesce(edited_ts, ts) from turns
    where %(kind)s = 'expired' and (tenant, channel, id) = (%(tenant)s, gone.channel, gone.id)
)
from unnest(%(channels)s::text[], %(ids)s::text[]) as gone (channel, id)
order by 3
on conflict (tenant, kind, digest, erasure) do update set left_on = current_date, until = excluded.until
where stored.left_on < current_date or stored.until is distinct from excluded.until;

-- name: renew_names
update tombstones set until = case when not %(for_ever)s then clock_timestamp() end, left_on = current_date
where (tenant, kind, erasure) = (%(tenant)s, 'name', id_digest(%(erasure)s)) and until is not null;

-- name: erasures
-- For this id, or each id that had this name: the erasures by which it is opted out, or else its latest.
select erasure, bool_or(until is null) as is_opt_out from (
    select erasure, until, rank() over (partition by digest order by until desc nulls first) as place from tombstones
    where (tenant, kind) = (%(tenant)s, 'person') and erasure <> '' and digest = any(
        case when %(kind)s = 'person' then array[id_digest(%(id)s)] else array(
            select erasure from tombstones where (tenant, kind, digest) = (%(tenant)s, %(kind)s, id_digest(%(id)s))
        ) end
    )
) as found
where place = 1
group by erasure;

-- name: names_of
select word from unnest(%(words)s::text[]) as word
where exists (
    select from tombstones where (tenant, kind, digest) = (%(tenant)s, 'name', id_digest(word))
        and erasure in (select id_digest(id) from unnest(%(people)s::text[]) as id)
    offset 0
);

-- name: lift
update tombstones set until = clock_timestamp()
where (tenant, kind) = (%(tenant)s, 'person') and until is null
    and (erasure <> '' and erasure = any(%(erasures)s) or digest = id_digest(%(person)s));

-- name: lift_names
update tombstones as names set until = clock_timestamp()
where (tenant, kind) = (%(tenant)s, 'name') and until is null and not exists (
    select from tombstones where (tenant, kind, digest) = (%(tenant)s, 'person', names.erasure) and until is null
);
