-- What has a date in the future counts as said when it arrived, since an erasure takes all that is there.

-- name: create
create temporary table if not exists carried (like tombstones including indexes) on commit drop;

-- name: set_aside
with taken as (delete from tombstones where tenant = %(tenant)s returning *)
insert into carried
select * from taken where kind <> 'expired' and not (%(lifting)s and (kind = 'tenant' or erasure = id_digest('')));

-- name: put_back
-- Of two tombstones on one thing, the one that blocks for longer holds.
with lacked as (
    insert into tombstones as stored (tenant, kind, digest, erasure, left_on, until)
    select tenant, kind, digest, erasure, left_on, until from carried where tenant = %(tenant)s
    on conflict (tenant, kind, digest, erasure) do update set until = excluded.until, left_on = excluded.left_on
    where stored.until < coalesce(excluded.until, 'infinity')
    returning kind, digest, erasure
), known as (
    delete from carried using (
        select kind, digest, erasure from carried where tenant = %(tenant)s except table lacked
    ) as had
    where (tenant, carried.kind, carried.digest, carried.erasure) = (%(tenant)s, had.kind, had.digest, had.erasure)
)
select distinct kind from lacked;

-- name: analyze
analyze carried;

-- name: wholly_erased
with seen (kind, id, at) as (
    select kind, named, least(ts, received_at) from turns,
        lateral (values ('person', author), ('channel', channel), ('tenant', '')) as names (kind, named)
    where tenant = %(tenant)s
    union all
    select kind, named, least(said_at, recorded_at) from claims, lateral (
        values ('person', coalesce(given_subject, subject)), ('person', coalesce(given_speaker, speaker)),
               ('channel', channel), ('tenant', '')
    ) as names (kind, named)
    where tenant = %(tenant)s
    union all
    select names.kind, named, least(last_ts, recorded_at) from summaries, jsonb_array_elements(source_turns) as source,
        lateral (values ('person', source ->> 'author'), ('channel', channel), ('tenant', '')) as names (kind, named)
    where tenant = %(tenant)s
    union all select 'person', id, null from people where tenant = %(tenant)s
    union all select 'person', unnest(array[id, person]), null from merged_ids where tenant = %(tenant)s
    union all select 'channel', id, null from channels where tenant = %(tenant)s
    union all select 'tenant', '', created_at from tenants where id = %(tenant)s
)
select id, until from (select id, max(at) as last_seen from seen where kind = %(kind)s group by id) as found
cross join lateral (
    select until from carried where (tenant, kind, digest) = (%(tenant)s, %(kind)s, id_digest(id))
    order by until desc nulls first limit 1
) as blocking
where coalesce(last_seen <= until, true)
order by id;

-- name: backdate
update tombstones set until = %(until)s
where tenant = %(tenant)s and kind in ('person', 'name') and until >= now()
    and id_digest(%(person)s) = case kind when 'person' then digest else erasure end;

-- name: blocked_turns
with said (channel, id, author, thread, at) as (
    select channel, id, author, thread, least(ts, received_at) from turns where tenant = %(tenant)s
    union all
    select source.*, at from (
        select source_turns, least(said_at, recorded_at) as at from claims where tenant = %(tenant)s
        union all
        select source_turns, least(last_ts, recorded_at) from summaries where tenant = %(tenant)s
    ) as derived,
    jsonb_to_recordset(source_turns) as source (channel text collate "C", id text collate "C", author text, thread text)
    where id is not null
        and not exists (select from turns where (tenant, channel, id) = (%(tenant)s, source.channel, source.id) offset 0)
)
select distinct channel, id from said, lateral (
    values ('turn', channel, id), ('forgotten', channel, id), ('thread', channel, thread), ('channel', '', channel),
           ('person', '', author), ('tenant', '', '')
) as asked (kind, place, named)
where kind = any(%(kinds)s) and exists (
    select from carried
    where (tenant, kind, digest) = (%(tenant)s, asked.kind, turn_digest(place, named)) and at <= coalesce(until, 'infinity')
    offset 0
);

-- name: claims
select * from claims where tenant = %(tenant)s;

-- name: texts
select channel, id, text, least(ts, received_at) as said_at from turns where tenant = %(tenant)s and not withheld;

-- name: remove_refused
delete from refused where tenant in (%(tenant)s, '') and exists (
    select from (
        values ('turn', channel, turn), ('forgotten', channel, turn), ('thread', channel, thread), ('channel', '', channel)
        union all select 'tenant', '', '' where refused.tenant <> ''
        union all select kind, '', term from unnest(terms) as term, unnest(array['person', 'name']) as kind
        union all select 'channel', '', term from unnest(terms) as term where channel is null
    ) as asked (kind, place, named)
    join carried on (carried.tenant, carried.kind, digest) = (%(tenant)s, asked.kind, turn_digest(place, named))
    where refused_at <= coalesce(until, 'infinity')
);
