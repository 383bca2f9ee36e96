-- name: add
insert into refused (tenant, id, channel, turn, thread, terms, record, cause, backfill)
select %(tenant)s, %(id)s, %(channel)s, %(turn)s, %(thread)s, %(terms)s, %(record)s, %(cause)s, %(backfill)s
where not exists (
    select from tombstones
    join (
        values ('turn', %(turn)s), ('expired', %(turn)s), ('forgotten', %(turn)s), ('thread', %(thread)s), ('forgotten', %(answers)s)
    ) as blocking (kind, id) using (kind)
    where tenant = %(tenant)s and digest = turn_digest(%(channel)s, blocking.id)
)
on conflict (tenant, id) do update set cause = excluded.cause where refused.record is not null;

-- name: having
select id, record from refused where tenant in (%(tenant)s, '') and terms && %(terms)s::text[] and record is not null;

-- name: drop_text
update refused set record = null, terms = '{}', cause = %(cause)s where tenant in (%(tenant)s, '') and id = any(%(ids)s);

-- name: set_cause
update refused set cause = %(cause)s where (tenant, id) = (%(tenant)s, %(id)s);

-- name: listed
select tenant, id, channel, turn, record, cause, backfill, refused_at from refused
where tenant in (%(tenant)s, '') order by refused_at, id;

-- name: count
select count(*) from refused where %(tenant)s is null or tenant in (%(tenant)s, '');

-- name: remove
delete from refused using unnest(%(ids)s::bytea[], %(times)s::timestamptz[]) as seen (id, refused_at)
where tenant in (%(tenant)s, '') and (refused.id, refused.refused_at) = (seen.id, seen.refused_at);

-- name: remove_naming
delete from refused where tenant in (%(tenant)s, '') and terms && %(terms)s::text[];

-- name: remove_channel
delete from refused
where tenant in (%(tenant)s, '') and coalesce(channel = %(channel)s, %(channel)s = any(terms))
    and (%(thread)s::text is null or coalesce(thread = %(thread)s, %(thread)s = any(terms)));

-- name: remove_turns
delete from refused using unnest(%(channels)s::text[], %(ids)s::text[]) as gone (channel, turn)
where tenant in (%(tenant)s, '') and (refused.channel, refused.turn) = (gone.channel, gone.turn);

-- name: expire
delete from refused where tenant in (%(tenant)s, '') and refused_at < now() - make_interval(days => %(days)s);
