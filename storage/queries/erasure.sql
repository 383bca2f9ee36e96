-- name: turns_by
select channel, id from turns where tenant = %(tenant)s and author = any(%(people)s);

-- name: turns_with_bots
select channel, id, ts, text, author = any(%(people)s) as is_theirs, coalesce(mentions ?| %(people)s::text[], false) as mentions,
       reply_to, (
           select text from turns as parent
           where (tenant, channel, id) = (turns.tenant, turns.channel, turns.reply_to) and author = any(%(people)s)
       ) as answered
from turns
where tenant = %(tenant)s and (%(channel)s::text is null or channel = %(channel)s)
    and (role <> 'user' or author = any(%(people)s))
order by channel, ts, role <> 'user';

-- name: turns_that_may_name
select channel, id, text, coalesce(mentions ?| %(people)s::text[], false) as mentions from turns
where tenant = %(tenant)s
    and (mentions ?| %(people)s::text[] or exists (select from unnest(%(words)s::text[]) as word where strpos(text, word) > 0))
union all
select channel, id, text, false from turn_revisions
where tenant = %(tenant)s and exists (select from unnest(%(words)s::text[]) as word where strpos(text, word) > 0);

-- name: texts_since_erasure
with erased as (
    select min(left_on) as day from tombstones
    where (tenant, kind) = (%(tenant)s, 'name') and erasure in (select id_digest(id) from unnest(%(people)s::text[]) as id)
)
select concat_ws(' ', text, (
    select string_agg(text, ' ') from turn_revisions where (tenant, channel, id) = (turns.tenant, turns.channel, turns.id)
)) as text
from turns where (select day from erased) is not null and tenant = %(tenant)s and received_at >= (select day from erased)
union all
select concat_ws(' ', title, text, array_to_string(open_questions, ' ')) from summaries
where (select day from erased) is not null and tenant = %(tenant)s and recorded_at >= (select day from erased)
union all
select quote from claims
where (select day from erased) is not null and tenant = %(tenant)s and recorded_at >= (select day from erased) and quote <> '';

-- name: copies_that_may_name
select id, is_summary, text from (
    select id, true as is_summary, concat_ws(' ', title, text, array_to_string(open_questions, ' ')) as text
    from summaries where tenant = %(tenant)s
    union all
    select id, false, quote from claims where tenant = %(tenant)s
) as copies
where exists (select from unnest(%(words)s::text[]) as word where strpos(text, word) > 0);

-- name: remove_copies
with unsummarized as (delete from summaries where tenant = %(tenant)s and id = any(%(summaries)s))
update claims set quote = null where tenant = %(tenant)s and id = any(%(claims)s)
returning subject, said_at;

-- name: turns_in
select channel, id from turns
where (tenant, channel) = (%(tenant)s, %(channel)s) and (%(thread)s::text is null or thread = %(thread)s);

-- name: remove_people
-- Recorded history can hold another's claims under their id, from a merge that was split again.
with unnamed as (delete from people where tenant = %(tenant)s and id = any(%(people)s)),
unmerged as (delete from merged_ids where tenant = %(tenant)s and person = any(%(people)s)),
unjudged as (delete from verdicts where tenant = %(tenant)s and subject = any(%(people)s)),
unruled as (delete from rulings where tenant = %(tenant)s and subject = any(%(people)s)),
unstated as (delete from statements where tenant = %(tenant)s and subject = any(%(people)s)),
unknown as (delete from facts where tenant = %(tenant)s and subject = any(%(people)s)),
unsupported as (delete from evidence where tenant = %(tenant)s and subject = any(%(people)s)),
undecided as (delete from decisions where tenant = %(tenant)s and subject = any(%(people)s)),
unread as (
    delete from reads where tenant = %(tenant)s and array[speaker, subject] && array(select id_digest(unnest(%(people)s::text[])))
),
unprofiled as (delete from profiles where tenant = %(tenant)s and subject = any(%(people)s))
update turns set mentions = nullif(mentions - %(people)s::text[], '{}')
where tenant = %(tenant)s and mentions ?| %(people)s::text[];

-- name: remove_channel
-- Delete what remains of a channel, and blank its name. Its row stays, or a private channel would be taken for public.
with unruled as (delete from rulings where tenant = %(tenant)s and %(channel)s = channels[1]),
unprofiled as (
    delete from profiles where tenant = %(tenant)s and (audience = %(channel)s or subject = 'channel:' || %(channel)s)
),
unread as (delete from reads where tenant = %(tenant)s and %(channel)s in (channel, said_in)),
unnamed as (delete from people where (tenant, channel) = (%(tenant)s, %(channel)s))
update channels set name = null, named_at = null where (tenant, id) = (%(tenant)s, %(channel)s);

-- name: block_future_records
insert into tombstones (tenant, kind, digest, erasure)
select tenant, 'turn', turn_digest(channel, id), id_digest('') from turns where tenant = %(tenant)s and ts > now()
union all
select tenant, 'claim', id_digest(id), id_digest('') from claims where tenant = %(tenant)s and said_at > now()
on conflict do nothing;

-- name: tables_with_tenants
-- The tables that hold tenants' rows. They are read from the catalog, so that a table added later is not forgotten.
select relname as name from pg_class join pg_attribute on attrelid = pg_class.oid
where relnamespace = (select relnamespace from pg_class where oid = 'tenants'::regclass)
    and relkind in ('r', 'p') and attname = 'tenant' and relname <> 'tombstones'
order by relname;

-- name: empty_table
delete from {table} where tenant = %(tenant)s;

-- name: unregister
delete from tenants where id = %(tenant)s;
