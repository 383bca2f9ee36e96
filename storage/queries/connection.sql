-- name: set_formats
-- PgBouncer keeps the zone and the date style for each client, whatever its mode.
set time zone 'UTC'; set datestyle = 'ISO, MDY'; set intervalstyle = postgres;

-- name: process
select pg_backend_pid() as pid;

-- name: is_read_only
select current_setting('transaction_read_only')::boolean as is_read_only;

-- name: working
select from pg_stat_activity where pid = %(backend)s and wait_event_type is distinct from 'Client';
