-- name: note
update turns set forget_request = 'new'
from jsonb_to_recordset(%(rows)s) as asking (channel text, id text, text text)
where (tenant, turns.channel, turns.id, turns.text) = (%(tenant)s, asking.channel, asking.id, asking.text)
    and role = 'user' and forget_request is null;

-- name: due
-- The new requests, and those that this transaction has added a turn shortly before, or a bot's turn just after.
select channel, id from turns as request
where tenant = %(tenant)s and channel = any(%(channels)s) and forget_request is not null
    and ts >= %(first)s::timestamptz - %(after)s::interval
    and (ts <= %(last)s::timestamptz + %(before)s::interval or reply_to is not null)
    and (forget_request = 'new' or forget_request <> 'forgot_facts' and exists (
        select from turns
        where (tenant, channel) = (request.tenant, request.channel) and window_id is null and received_at = now()
            and thread in (request.thread, request.id, '')
            and (ts between request.ts - %(before)s and request.ts or id = request.reply_to
                or ts between request.ts and request.ts + %(after)s and role = 'assistant'
                    and request.forget_request = 'not_to_a_bot')
        offset 0
    ))
order by ts, length(id), id;

-- name: find
select forget_request as outcome, forgot_from, visibility = 'dm' as is_direct,
       visibility = 'dm' and not exists (
           select from turns as other
           where (tenant, channel) = (turns.tenant, turns.channel) and role = 'user' and author <> turns.author
       ) as is_alone
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, channel)
where (turns.tenant, channel, turns.id) = (%(tenant)s, %(channel)s, %(id)s) and forget_request is not null;

-- name: settle
update turns set forget_request = %(outcome)s, forgot_from = %(forgot_from)s
where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(id)s);

-- name: reword
with unrevised as (delete from turn_revisions where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(id)s))
update turns set text = %(text)s where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(id)s);

-- name: is_bot
-- A bot that was sent without a name is known only by its turns.
select exists (select from people where (tenant, id) = (%(tenant)s, %(id)s) and is_bot) or coalesce(
    (select role = 'assistant' from turns where (tenant, author) = (%(tenant)s, %(id)s) order by ts desc limit 1), false
) as is_bot;
