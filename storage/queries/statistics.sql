-- name: outgrown
select relname as name from pg_class
where relnamespace = (select relnamespace from pg_class where oid = 'tenants'::regclass) and relkind = 'r'
    and pg_relation_size(oid) / current_setting('block_size')::bigint > 2 * relpages + 1;

-- name: analyze
analyze (skip_locked) {table};
