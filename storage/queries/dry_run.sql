-- name: create
create temporary table dry_run_turns on commit drop as select tenant, false as deleted, {columns} from turns with no data;

-- name: add
insert into dry_run_turns select %(tenant)s, false, {columns} from {incoming};

-- name: add_deletions
insert into dry_run_turns (tenant, deleted, channel, id)
select %(tenant)s, true, * from unnest(%(channels)s::text[], %(ids)s::text[]);

-- name: prepare
create index on dry_run_turns (tenant, channel, id);
create index on dry_run_turns (tenant, channel, thread, ts);
create index on dry_run_turns (tenant, author, ts);
analyze dry_run_turns;

-- name: turn
-- A fragment: the columns of a `Turn`.
channel, id, nullif(thread, '') as thread, author, author_name, role, ts, text, reply_to, timezone,
coalesce(mentions, jsonb_build_object()) as mentions, edited_ts

-- name: history
select {turn} from dry_run_turns
where (tenant, author, role) = (%(tenant)s, %(author)s, 'user') and ts < %(ts)s and ts >= %(ts)s - %(reach)s
    and (channel = %(channel)s or channel <> all(%(private)s::text[]))
order by ts desc, channel, id desc limit %(limit)s;

-- name: before
select {turn} from dry_run_turns
where (tenant, channel, thread) = (%(tenant)s, %(channel)s, '') and ts < %(ts)s and ts >= %(ts)s - %(reach)s
order by ts desc, length(id) desc, id desc limit %(limit)s;

-- name: find
select {turn}
from dry_run_turns where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(id)s) and not deleted
order by edited_ts desc nulls last, ctid limit 1;

-- name: unread
-- The latest revision of each turn, if an import would add it or would change the stored text to it.
select channel, id, nullif(incoming.thread, '') as thread, incoming.author, incoming.author_name, incoming.role,
       incoming.ts, incoming.text, incoming.reply_to, incoming.timezone, coalesce(incoming.mentions, '{{}}') as mentions,
       incoming.edited_ts, incoming.ends_thread, incoming.thread = '' and exists (
           select from dry_run_turns as reply
           where (reply.tenant, reply.channel, reply.thread) = (incoming.tenant, incoming.channel, incoming.id) offset 0
       ) as is_root
from (
    select distinct on (channel, id) * from dry_run_turns where tenant = %(tenant)s
    order by channel, id, deleted desc, edited_ts desc nulls last, ctid
) as incoming
left join turns as stored using (tenant, channel, id)
where not incoming.deleted and case
    when stored.id is null then {may_be_added}
    else incoming.edited_ts > coalesce(stored.edited_ts, '-infinity') and incoming.text <> stored.text end
order by channel = any(%(private)s::text[]), channel, incoming.thread, incoming.ts, length(id), id;
