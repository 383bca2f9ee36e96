-- name: add
insert into webhooks (tenant, id, url, secret, types, channel, cursor)
values (%(tenant)s, %(id)s, %(url)s, %(secret)s, %(types)s, %(channel)s, %(cursor)s);

-- name: with_state
-- A fragment: every receiver, with how it is faring.
select *, case when due_at is null then 'gone' when failing_from is not null then 'failing'
               when since < now() - %(stalled_after)s then 'behind' else 'ok' end as state
from webhooks left join webhooks_behind using (tenant, id)

-- name: of_tenant
select id, url, types as events, channel, state, reason, failures, failing_from, since as waiting_since, delivered_at,
       created_at, case when failing_from is not null then due_at end as next_try_at
from ({with_state}) as receivers
where tenant = %(tenant)s
order by created_at, id;

-- name: remove
delete from webhooks where (tenant, id) = (%(tenant)s, %(id)s);

-- name: due
-- A lease or a backoff that lies further ahead than any can is from before the clock stepped back.
select tenant, id, failures > 0 as is_failing from webhooks
where (due_at <= now() or due_at > now() + case when lease_token is null then %(longest)s else %(lease)s end * 2)
    and exists (select from webhooks_behind where id = webhooks.id offset 0)
order by due_at;

-- name: lease
update webhooks set lease_token = gen_random_uuid(), due_at = now() + %(lease)s
where (tenant, id) = (%(tenant)s, %(id)s)
    and (due_at <= now() or due_at > now() + case when lease_token is null then %(longest)s else %(lease)s end * 2)
returning *;

-- name: is_notice_due
select notice_due_at not between clock_timestamp() and clock_timestamp() + %(pause)s as is_due, clock_timestamp() as now
from webhooks where (tenant, id) = (%(tenant)s, %(id)s);

-- name: advance
update webhooks set
    cursor = %(cursor)s, backfill_from = %(backfill_from)s, backfill_sent = %(backfill_sent)s,
    skipped_after = %(skipped_after)s, skipped_because = %(skipped_because)s, due_at = now() + %(lease)s,
    notice_due_at = case when %(is_notice)s then now() + %(pause)s else least(notice_due_at, now() + %(pause)s) end
where (tenant, id, lease_token) = (%(tenant)s, %(id)s, %(token)s);

-- name: note_success
update webhooks set delivered_at = now(), failures = 0, failing_from = null, reason = null
where (tenant, id, lease_token) = (%(tenant)s, %(id)s, %(token)s);

-- name: release
-- With nothing left to send, as when what failed has since been erased, nothing is failing.
update webhooks set lease_token = null, due_at = now(), failures = 0, failing_from = null, reason = null
where (tenant, id, lease_token) = (%(tenant)s, %(id)s, %(token)s);

-- name: fail
update webhooks set
    lease_token = null, failures = failures + 1, failing_from = coalesce(failing_from, now()), reason = %(reason)s,
    due_at = case when not %(is_gone)s then now() + least(
        greatest(%(first)s * power(2, least(failures, 20)) * (0.8 + 0.4 * random()), %(asked)s), %(longest)s
    ) end
where (tenant, id, lease_token) = (%(tenant)s, %(id)s, %(token)s);
