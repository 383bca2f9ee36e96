-- name: create
create temporary table rehearsed_turns (
    channel text collate "C", id text collate "C", thread text collate "C", author text, author_name text, role text,
    ts timestamptz, text text, reply_to text, timezone text, mentions jsonb, edited_ts timestamptz, ends_thread boolean,
    deleted boolean, tenant text collate "C"
) on commit drop;

-- name: copy
copy rehearsed_turns (
    tenant, deleted, channel, id, thread, author, author_name, role, ts, text, reply_to, timezone, mentions, edited_ts,
    ends_thread
) from stdin;

-- name: copy_deletions
copy rehearsed_turns (tenant, deleted, channel, id) from stdin;

-- name: analyze
analyze rehearsed_turns;

-- name: unread
-- The revision of each turn that an import would keep, unless it is stored already or was deleted.
select fresh.channel, fresh.id, nullif(fresh.thread, '') as thread, fresh.author, fresh.author_name, fresh.role, fresh.ts,
       fresh.text, fresh.reply_to, fresh.timezone, coalesce(fresh.mentions, '{}') as mentions, fresh.edited_ts,
       fresh.ends_thread
from (
    select distinct on (channel, id) * from rehearsed_turns where tenant = %(tenant)s
    order by channel, id, deleted desc, edited_ts desc nulls last, ctid
) as fresh
left join turns as stored on (stored.tenant, stored.channel, stored.id) = (%(tenant)s, fresh.channel, fresh.id)
where not fresh.deleted
    and (stored.id is null or fresh.edited_ts > coalesce(stored.edited_ts, '-infinity') and fresh.text <> stored.text)
    and not exists (
        select from tombstones
        where tenant = %(tenant)s and kind in ('turn', 'expired', 'forgotten') and digest = turn_digest(fresh.channel, fresh.id)
    )
order by fresh.channel, fresh.thread, fresh.ts, length(fresh.id), fresh.id;
