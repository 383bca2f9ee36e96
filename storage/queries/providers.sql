-- name: state
select paused_until > now() as is_paused, trial from providers where id = %(provider)s and failing_from is not null;

-- name: pause
-- Pause a provider for as long as it asks, or else for twice as long as the last time. Calls that were in flight
-- together count as one failure.
insert into providers as stored (id, paused_until, failing_from, failures, reason, needs_person)
values (
    %(provider)s, now() + make_interval(secs => coalesce(%(retry_after)s::float, 1)), now(), 1, %(reason)s,
    %(needs_person)s
)
on conflict (id) do update set
    paused_until = greatest(
        stored.paused_until,
        case when %(retry_after)s::float is not null or stored.paused_until > now() then excluded.paused_until
             else now() + make_interval(secs => least(2 ^ least(stored.failures, 16), %(longest)s)) end
    ),
    failing_from = coalesce(stored.failing_from, now()),
    failures = stored.failures + case when stored.paused_until > now() then 0 else 1 end,
    reason = excluded.reason,
    needs_person = excluded.needs_person,
    trial = null;

-- name: answered
-- Mark a provider as well again, unless another call has just paused it.
update providers set failures = 0, failing_from = null, paused_until = null, trial = null
where id = %(provider)s and failing_from is not null and (paused_until <= now() or trial = 'taken');

-- name: resume_all
update providers set paused_until = null, failing_from = null, failures = 0, trial = null where failing_from is not null;

-- name: outages
select id as provider, reason, failing_from, paused_until, needs_person
from providers where failing_from is not null and (%(awaiting_trial)s or trial is distinct from 'granted') order by id;

-- name: count_embedding
insert into traces (tenant, window_ids, source_turns, model, prompt_tokens, completion_tokens, seconds)
select id, '{}', '[]', %(model)s, %(tokens)s, 0, %(seconds)s from tenants where id = %(tenant)s;

-- name: gives_no_claims
-- Windows of only bots and chatter are passed over, since no model reads them.
select count(*) = %(windows)s and sum(claims) = 0 as gives_none from (
    select claims from (
        select id, claims from windows where tenant = %(tenant)s and state = 'done' and done_at is not null
        order by done_at desc, id desc offset 0
    ) as done
    where claims > 0
        or (select count(*) from turns where tenant = %(tenant)s and window_id = done.id and role = 'user')
         > (select count(*) from rejections where tenant = %(tenant)s and window_id = done.id and check_name = 'gate')
    limit %(windows)s
) as latest;

-- name: grant_trial
update providers set trial = 'granted', trial_granted_at = now()
where failing_from is not null and coalesce(trial_granted_at < now() - %(interval)s, true);

-- name: take_trial
update providers set trial = 'taken' where id = %(provider)s and trial = 'granted';

-- name: return_trial
update providers set trial = 'granted' where id = %(provider)s and trial = 'taken';
