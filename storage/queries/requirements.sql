-- name: server
select quote_ident(current_user) as role,
    (select datctype from pg_database where datname = current_database()) as locale,
    lower('Ж') = 'ж' and to_tsvector('english', 'Ж') = to_tsvector('english', 'ж') as folds_case,
    coalesce(
        (select extversion from pg_extension where extname = 'vector'),
        (select default_version from pg_available_extensions where name = 'vector')
    ) as pgvector,
    (
        select extnamespace::regnamespace::text from pg_extension join pg_namespace on pg_namespace.oid = extnamespace
        where extname = 'vector' and nspname <> all(current_schemas(true))
    ) as hidden_schema,
    (
        -- Grants alone are not enough, since row-level security would hide the rows.
        select relowner::regrole::text from pg_class
        where oid = to_regclass('turns') and to_regclass('factfold_migrations') is not null and (
            row_security_active(oid) or not (has_table_privilege(oid, 'select') and has_table_privilege(oid, 'insert'))
        )
    ) as other_owner;
