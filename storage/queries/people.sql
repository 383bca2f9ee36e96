-- name: update
insert into people as stored (tenant, id, channel, name, named_at, is_bot)
select %(tenant)s, id, channel, name, named_at, is_bot from jsonb_populate_recordset(null::people, %(rows)s)
order by id, channel
on conflict (tenant, id, channel) do update set name = excluded.name, named_at = excluded.named_at, is_bot = excluded.is_bot
where excluded.named_at > coalesce(stored.named_at, '-infinity');

-- name: called
select id, name from (
    select distinct id from people where tenant = %(tenant)s and split_part(lower(name), ' ', 1) = any(%(words)s)
) as alike
cross join name_of(%(tenant)s, %(reader)s, id) as name
where split_part(lower(name), ' ', 1) = any(%(words)s)
    and not exists (select from people where (tenant, id) = (%(tenant)s, alike.id) and is_bot offset 0)
order by id;

-- name: names
select id, name from unnest(%(ids)s::text[]) as id cross join name_of(%(tenant)s, %(reader)s, id) as name
where name is not null;

-- name: all_names
select distinct name from people where tenant = %(tenant)s and id = any(%(ids)s);

-- name: bearing
select distinct coalesce(person, people.id) as person
from people
left join channels on (channels.tenant, channels.id) = (people.tenant, channel)
left join merged_ids on (merged_ids.tenant, merged_ids.id) = (people.tenant, people.id)
where people.tenant = %(tenant)s and lower(people.name) = lower(%(name)s)
    and (%(granted)s::text[] is null or audience_of(channel, visibility) = any(%(granted)s || array['']))
order by 1;

-- name: bearers
select distinct given, people.id, coalesce(person, people.id) as person, audience_of(channel, visibility) as audience
from unnest(%(names)s::text[]) as given
cross join lower(regexp_replace(given, '^@', '')) as wanted
cross join lateral (
    select * from people
    where tenant = %(tenant)s and split_part(lower(name), ' ', 1) = split_part(wanted, ' ', 1) and lower(name) = wanted
    offset 0
) as people
join channels on (channels.tenant, channels.id) = (people.tenant, channel)
left join merged_ids on (merged_ids.tenant, merged_ids.id) = (people.tenant, people.id)
where people.id <> given
order by 1, 2;

-- name: is_known
select exists (select from people where (tenant, id) = (%(tenant)s, %(id)s))
    or exists (select from claims where (tenant, subject) = (%(tenant)s, %(id)s))
    or exists (select from merged_ids where tenant = %(tenant)s and %(id)s in (id, person))
    or exists (select from turns where (tenant, author) = (%(tenant)s, %(id)s))
    or exists (select from claims where (tenant, speaker) = (%(tenant)s, %(id)s))
    or exists (
        select from summaries
        where of_tenant(tenant, source_turns)
            @> of_tenant(%(tenant)s, jsonb_build_array(jsonb_build_object('author', %(id)s::text)))
    ) as is_known;

-- name: named_in
select id from people where (tenant, channel) = (%(tenant)s, %(channel)s);

-- name: drop_misnamed_passages
select drop_passage(tenant, id) from passages
cross join lateral (select coalesce(name_of(tenant, channel, people[1]), people[1]) as name) as known
where tenant = %(tenant)s and kind = 'fact' and people && %(ids)s::text[] and coalesce(
    text <> (select text from fact_passages where (tenant, ref) = (passages.tenant, passages.ref) limit 1),
    not starts_with(text, name || ' ')
);

-- name: reword
with unprofiled as (
    delete from profiles where tenant = %(tenant)s and subject = any(%(ids)s) and text <> ''
        and not starts_with(text, coalesce(name_of(tenant, audience, subject), subject) || e'\n')
), indexed as (
    insert into passages select * from fact_passages where tenant = %(tenant)s and people[1] = any(%(ids)s)
    on conflict do nothing
)
select distinct subject, audience from slots where tenant = %(tenant)s and subject = any(%(ids)s);

-- name: going_by
-- The facts that give someone a name which starts with one of the words. Their passages are the index.
select distinct subject, value from unnest(%(words)s::text[]) as word
cross join lateral (
    select ref from passages where tenant = %(tenant)s and kind = 'fact' and to_tsvector('english', word) <> ''
        and words @@ (plainto_tsquery('english', word) && 'name'::tsquery)
    limit 100
) as passage
cross join lateral (select * from facts_for(%(reader)s, null) where (tenant, id) = (%(tenant)s, ref) limit 1) as fact
where key = 'name' and split_part(lower(value), ' ', 1) = word and standing = 'timeline' and valid_to is null
order by subject, value;
