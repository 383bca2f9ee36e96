-- name: hold
select pg_advisory_lock(hashtextextended(%(run)s, 9));

-- name: release
select pg_advisory_unlock(hashtextextended(%(run)s, 9));

-- name: abandoned
select id from tenants, substring(id from '^(eval-[0-9a-f]{16})-[0-9]+$') as run
where id ^@ 'eval-' and pg_try_advisory_xact_lock_shared(hashtextextended(run, 9));
