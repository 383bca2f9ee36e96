-- name: note_sweep
insert into heartbeats (name, at) values ('sweep', now()) on conflict (name) do update set at = excluded.at;

-- name: read
-- Counts and ages over all tenants. No figure names a tenant.
select
    (select count(*) from turns where window_id is null) as open_turns,
    (select coalesce(sum(turns), 0) from windows where state = 'ready')
        + (select coalesce(sum(turns), 0) from windows where state = 'leased') as pending_turns,
    (select coalesce(sum(turns), 0) from windows where state = 'parked') as parked_turns,
    (select count(*) from refused) as refused_records,
    (select coalesce(extract(epoch from now() - min(due_at)), 0)::float from windows
     where state = 'ready' and tenant not in (select tenant from tenants_over_budget)) as backlog_age_seconds,
    (select extract(epoch from now() - at)::float from heartbeats where name = 'sweep') as sweep_age_seconds,
    (select count(*) from providers where failing_from is not null) as paused_providers,
    (
        select count(*) from (
            select sum(claims) over (order by done_at desc, id desc) as claims from windows where done_at is not null
            order by done_at desc, id desc limit 10000
        ) as latest where claims = 0
    ) as empty_windows_in_a_row,
    (select coalesce(sum(tokens_today(id)), 0)::bigint from tenants) as tokens_today,
    (select count(*) from decisions where open) as open_conflicts,
    (select count(*) from unembedded join tenants on tenants.id = tenant where vector_space is not null) as unembedded_passages;

-- name: versions
select current_setting('server_version') as postgres, (select extversion from pg_extension where extname = 'vector') as pgvector,
       current_setting('fsync') = 'on' and current_setting('synchronous_commit') <> 'off' as is_durable;
