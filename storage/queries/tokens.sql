-- name: add
insert into tokens (tenant, id, digest, name, scopes, channels, sql_role)
values (%(tenant)s, %(id)s, %(digest)s, %(name)s, %(scopes)s, %(channels)s, %(sql_role)s);

-- name: find
select tenant, id, name, scopes, channels from tokens where digest = %(digest)s and revoked_at is null;

-- name: of_tenant
select id, name, scopes, channels, sql_role, created_at, revoked_at from tokens
where tenant is not distinct from %(tenant)s
order by created_at;

-- name: revoke
update tokens set revoked_at = coalesce(revoked_at, now()) where tenant is not distinct from %(tenant)s and id = %(id)s
returning sql_role;

-- name: readable_tables
-- The tables that SQL logins are granted: only those with a row-level policy.
select distinct polrelid::regclass::text as name from pg_policy where polname = 'reading';

-- name: create_role
create role {role} login password {password} in role {group};

-- name: role_exists
select from pg_roles where rolname = %(role)s;

-- name: create_group
create role {group} nologin;

-- name: grant
grant usage on schema memory_v1 to {group};
grant select on all tables in schema memory_v1 to {group};
grant select on {tables} to {group};

-- name: drop_role
drop role if exists {role};
