-- name: lock
select pg_advisory_xact_lock(hashtextextended('factfold migrations', 0));

-- name: has_ledger
select to_regclass('factfold_migrations') is not null;

-- name: create_ledger
create table if not exists factfold_migrations (name text primary key, applied_at timestamptz not null default now());

-- name: applied
select name from factfold_migrations;

-- name: record
insert into factfold_migrations (name) values (%(name)s);
