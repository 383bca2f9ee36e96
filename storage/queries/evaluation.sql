-- name: copy_settings
update tenants set catalogue = original.catalogue, instructions = original.instructions
from tenants as original
where tenants.id = %(tenant)s and original.id = %(like)s;

-- name: tables_with_tenants
-- Asked of the schema, so that a table added later is not forgotten.
select relname as name from pg_class join pg_attribute on attrelid = pg_class.oid
where relnamespace = (select relnamespace from pg_class where oid = 'tenants'::regclass)
    and relkind in ('r', 'p') and attname = 'tenant'
order by relname;

-- name: empty_table
delete from {table} where tenant = %(tenant)s;

-- name: unregister
delete from tenants where id = %(tenant)s;
