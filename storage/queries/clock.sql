-- name: note
-- After a gap, as when the workers were stopped, the clock may have stepped unseen.
with latest as (select at from heartbeats where name = 'clock'), noted as (
    insert into heartbeats as stored (name, at) values ('clock', clock_timestamp())
    on conflict (name) do update set at = greatest(stored.at, excluded.at)
)
select not exists (
    select from latest where at between clock_timestamp() - interval '10 seconds' and clock_timestamp()
) as may_have_stepped;

-- name: ready
-- None of these waits for a writer. A row that is passed over is met again at the next sweep.
update windows set due_at = now() where id = any(array(
    select id from windows where state = 'ready' and due_at > clock_timestamp() for no key update skip locked
));

-- name: leased
update windows set lease_until = now() + %(lease)s, due_at = least(due_at, now()) where id = any(array(
    select id from windows where state = 'leased' and lease_until > clock_timestamp() + %(lease)s
    for no key update skip locked
));

-- name: uncut
update turns set received_at = now() where ctid = any(array(
    select ctid from turns where window_id is null and received_at > clock_timestamp() for no key update skip locked
));

-- name: served
update tenant_service set served_at = now() where tenant = any(array(
    select tenant from tenant_service where served_at > clock_timestamp() for no key update skip locked
));

-- name: paused
-- A provider that asked for a longer pause asks again.
update providers set paused_until = now() + %(lease)s, failing_from = least(failing_from, now())
where failing_from is not null and paused_until > clock_timestamp() + interval '1 minute';

-- name: judged
update comparisons set due_at = now() + %(lease)s where ctid = any(array(
    select ctid from comparisons where relation is null and due_at > clock_timestamp() + %(lease)s
    for no key update skip locked
));

-- name: consolidating
update consolidations set lease_until = now() + %(lease)s where ctid = any(array(
    select ctid from consolidations where finished_at is null and lease_until > clock_timestamp() + %(lease)s
    for no key update skip locked
));
