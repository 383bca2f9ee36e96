-- name: share_tenant
select pg_advisory_xact_lock_shared(hashtextextended(%(tenant)s, 1));

-- name: own_tenant
select pg_advisory_xact_lock(hashtextextended(%(tenant)s, 1));

-- name: own_cutting
select pg_advisory_xact_lock(hashtextextended(%(tenant)s, 2));

-- name: own_subjects
select pg_advisory_xact_lock(hashtext(%(tenant)s), number) from unnest(%(numbers)s::integer[]) as number;
