-- name: hold
select pg_advisory_xact_lock(hashtextextended(%(run)s, 9));

-- name: stay_open
set local idle_in_transaction_session_timeout = 0;

-- name: abandoned
select id from tenants, substring(id from '^(eval-[0-9a-f]{16})-[0-9]+$') as run
where id ^@ 'eval-' and pg_try_advisory_xact_lock_shared(hashtextextended(run, 9));
