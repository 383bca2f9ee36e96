-- name: lock_shared
select pg_advisory_xact_lock_shared(hashtextextended(%(tenant)s, 1));

-- name: try_lock_shared
select pg_try_advisory_xact_lock_shared(hashtextextended(%(tenant)s, 1)) as is_taken;

-- name: lock_exclusive
select pg_advisory_xact_lock(hashtextextended(%(tenant)s, 1));

-- name: try_lock_exclusive
select pg_try_advisory_xact_lock(hashtextextended(%(tenant)s, 1)) as is_taken;

-- name: lock_cutting
select pg_advisory_xact_lock(hashtextextended(%(tenant)s, 2));

-- name: lock_subjects
select pg_advisory_xact_lock(hashtext(%(tenant)s), number) from unnest(%(numbers)s::integer[]) as number;
