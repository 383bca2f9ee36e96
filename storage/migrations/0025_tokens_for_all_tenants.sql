alter table tokens
    alter column tenant drop not null,
    drop constraint tokens_scopes_check,
    add constraint tokens_scopes_check check (scopes <@ '{write,read,review,sql,admin}' and scopes <> '{}'),
    add constraint tokens_reach check (
        case when tenant is null then 'sql' <> all(scopes) and sql_role is null else 'admin' <> all(scopes) end
    );
