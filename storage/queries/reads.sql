-- name: add
-- Nothing is recorded of someone who has opted out, or in a tenant that does not exist.
insert into reads (
    tenant, id, channel, audience, known_at, speaker, subject, asking, said_in, since, until, budget, asked_on, support, lines
)
select %(tenant)s, %(id)s, %(channel)s, %(audience)s, %(known_at)s, id_digest(%(speaker)s), id_digest(%(subject)s),
       passage_id('turn', %(asked_in)s, %(asking)s), %(said_in)s, %(since)s, %(until)s, %(budget)s, %(asked_on)s, %(support)s, (
    select coalesce(jsonb_agg(line - 'channel' || case when line ->> 'kind' <> 'turn' then '{}'
        else jsonb_build_object('id', passage_id('turn', line ->> 'channel', line ->> 'id')::text) end order by place), '[]')
    from jsonb_array_elements(%(lines)s) with ordinality as listed (line, place)
)
where (exists (select from tenants where id = %(tenant)s) or exists (select from tokens where tenant = %(tenant)s))
and not exists (
    select from tombstones
    where (tenant, kind) = (%(tenant)s, 'person') and digest in (id_digest(%(speaker)s), id_digest(%(subject)s)) and until is null
);

-- name: used_by
select read.id, read.channel, read_at, known_at, said_in, since, until, budget, asked_on, support, lines, asking,
       case when read.audience <> '' then audience_of(channels.id, visibility) else '' end as audience, named.*
from turns
join reads as read on (read.tenant, read.id) = (turns.tenant, turns.used)
left join channels on (channels.tenant, channels.id) = (read.tenant, read.channel)
cross join lateral (
    select min(id) filter (where id_digest(id) = read.speaker) as speaker,
           min(id) filter (where id_digest(id) = read.subject) as subject
    from (
        select people.id from people join channels on (channels.tenant, channels.id) = (people.tenant, people.channel)
        where people.tenant = %(tenant)s and may_see(%(audience)s, audience_of(channels.id, visibility))
        union
        select subject from slots where tenant = %(tenant)s and may_see(%(audience)s, audience)
    ) as known
) as named
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, %(channel)s, %(turn)s)
    and may_see(%(audience)s, audience_of(channels.id, visibility));

-- name: expire
delete from reads where tenant = %(tenant)s and read_at < now() - make_interval(days => %(days)s);
