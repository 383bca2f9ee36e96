-- name: outdate_windows
-- A bot's turn gives no claims, so its edit matters to the reading only if a member wrote after seeing the new text, or
-- if the window was parked, perhaps for the old one.
with touched as (
    select edited.window_id, bool_or(edited.role = 'user' or exists (
        select from turns as later
        where later.window_id = edited.window_id and later.tenant = edited.tenant and later.role = 'user'
            and later.ts >= edited.edited_ts
        offset 0
    )) as is_unread
    from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
    cross join lateral (
        select * from turns where (tenant, channel, id) = (%(tenant)s, asked.channel, asked.id) offset 0
    ) as edited
    group by edited.window_id
)
update windows set summarized = false, indexed = false
from touched
where (windows.tenant, windows.id) = (%(tenant)s, touched.window_id)
returning windows.id, touched.is_unread or windows.state = 'parked' as is_unread;
