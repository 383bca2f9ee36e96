-- name: installed_at
select min(applied_at) as installed_at from factfold_migrations;

-- name: foreign_schemas
select quote_ident(nspname) as name from pg_namespace
where nspname <> all(%(schemas)s) and oid <> (select relnamespace from pg_class where oid = 'factfold_migrations'::regclass);

-- name: foreign_objects
-- A sequence that a column owns goes with the column's table.
with schemas as (
    select oid from pg_namespace where nspname !~ '^pg_' and nspname <> 'information_schema'
), own as (
    select to_regclass(name)::oid as oid from unnest(%(relations)s::text[]) as name
), relations as (
    select oid from pg_class
    where relkind in ('r', 'p', 'v', 'm', 'f', 'S') and relnamespace in (select oid from schemas)
    except select oid from own
    except select objid from pg_depend join own on refobjid = own.oid
    where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass
), functions as (
    select oid from pg_proc where pronamespace in (select oid from schemas) and proname <> all(%(functions)s)
), objects (catalog, id, part) as (
    select 'pg_class'::regclass, oid, 0 from relations
    union all
    select 'pg_class'::regclass, attrelid, attnum from pg_attribute
    where attrelid in (select oid from relations) and attnum > 0 and not attisdropped
    union all
    select 'pg_constraint'::regclass, oid, 0 from pg_constraint where conrelid in (select oid from relations) and contype = 'f'
    union all
    select 'pg_proc'::regclass, oid, 0 from functions
    union all
    select 'pg_trigger'::regclass, oid, 0 from pg_trigger where tgfoid in (select oid from functions)
)
select type, identity, catalog = 'pg_class'::regclass and part = 0 as is_relation
from objects, pg_identify_object(catalog, id, part)
order by part, identity;

-- name: identity
select format('database %s of Postgres cluster %s', current_database(), system_identifier) as name from pg_control_system();
