-- name: other_connections
select count(*) from pg_stat_activity
where datname = current_database() and usename = session_user and backend_type = 'client backend' and pid <> pg_backend_pid();

-- name: lock
lock table {tables};

-- name: tenants
select tenant, created_at
from (select id from tenants union select tenant from tombstones union select tenant from tokens) as known (tenant)
left join tenants on tenants.id = tenant
where tenant is not null
order by tenant;

-- name: restricted_channels
select id, visibility, visibility_at, excluded from channels
where tenant = %(tenant)s and (audience_of(id, visibility) <> '' or excluded);

-- name: drop
drop {kind} if exists {names} cascade;

-- name: has_role
select to_regrole(%(role)s) is not null as has_role;

-- name: lift_transaction_timeout
select set_config(name, '0', true) from pg_settings where name = 'transaction_timeout';

-- name: settle
-- The script has changed settings, and the migrations need statistics.
reset all;
set time zone 'UTC';
set datestyle = 'ISO, MDY';
set jit = off;
analyze;
