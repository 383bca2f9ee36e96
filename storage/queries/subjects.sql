-- name: named
-- People who have facts, under the name that the reader knows them by.
select distinct on (lower(name), id) id as subject from people
where tenant = %(tenant)s and (lower(name), id) >= (lower(%(name)s), %(id)s)
    and name = name_of(tenant, %(audience)s, id)
    and exists (select from slots where (tenant, subject) = (people.tenant, people.id) and may_see(%(audience)s, audience) offset 0)
order by lower(name), id
limit %(limit)s;

-- name: unnamed
with recursive listed (subject) as (
    (select subject from slots where tenant = %(tenant)s and subject >= %(id)s order by subject limit 1)
    union all
    select (select subject from slots where tenant = %(tenant)s and slots.subject > listed.subject order by subject limit 1)
    from listed where subject is not null
)
select subject from listed
where name_of(%(tenant)s, %(audience)s, subject) is null
    and exists (select from slots where (tenant, subject) = (%(tenant)s, listed.subject) and may_see(%(audience)s, audience) offset 0)
limit %(limit)s;

-- name: resembling
-- Each word must begin a word of a name that the reader may see, or the whole text must begin an id.
with asked as (
    select string_agg(quote_literal(left(word, 100)) || ':*', ' & ')::tsquery as words from unnest(name_words(%(text)s)) as word
), found as (
    (
        select coalesce(person, people.id) as subject from people
        left join merged_ids on (merged_ids.tenant, merged_ids.id) = (people.tenant, people.id)
        where people.tenant = %(tenant)s and array_to_tsvector(name_words(name)) @@ (select words from asked)
            and (select may_see(%(audience)s, audience_of(id, visibility)) from channels where (tenant, id) = (people.tenant, channel))
        limit %(read)s
    )
    union
    select subject from unnest(%(prefixes)s::text[]) as prefix cross join lateral (
        select subject from slots
        where tenant = %(tenant)s and subject >= prefix and subject < prefix || chr(1114111) and may_see(%(audience)s, audience)
        order by subject limit %(read)s
    ) as by_id
    union
    (
        select 'channel:' || id from channels
        where tenant = %(tenant)s and array_to_tsvector(name_words(name)) @@ (select words from asked)
            and may_see(%(audience)s, audience_of(id, visibility))
        limit %(read)s
    )
)
select subject from found
where exists (select from slots where (tenant, subject) = (%(tenant)s, found.subject) and may_see(%(audience)s, audience) offset 0)
order by lower(coalesce(name_of(%(tenant)s, %(audience)s, subject), subject)), subject
limit %(limit)s;

-- name: described
select subject, name_of(%(tenant)s, %(audience)s, subject) as subject_name,
    (
        select count(distinct slot) from slots
        where (tenant, slots.subject) = (%(tenant)s, asked.subject) and may_see(%(audience)s, audience)
    ) as keys,
    array(
        select '#' || coalesce(channels.name, channels.id) from people
        cross join lateral (select * from channels where (tenant, id) = (people.tenant, channel) offset 0) as channels
        where (people.tenant, people.id) = (%(tenant)s, asked.subject) and visibility <> 'dm'
            and may_see(%(audience)s, audience_of(channels.id, visibility))
        order by people.named_at desc nulls last, channel limit 3
    ) as seen_in
from unnest(%(subjects)s::text[]) with ordinality as asked (subject, place)
order by place;

-- name: with_slot
-- A verdict may have moved a subject's key into a slot of another name.
select subject from (
    (
        select distinct subject from slots
        where (tenant, slot) = (%(tenant)s, %(slot)s) and subject >= %(start)s and may_see(%(audience)s, audience)
        order by subject limit %(limit)s
    )
    union
    select subject from verdicts
    where tenant = %(tenant)s and slot = '' and same and subject >= %(start)s and %(slot)s in (one, other)
) as found
order by subject limit %(limit)s;
