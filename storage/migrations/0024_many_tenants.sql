create table tenant_defaults (
    is_only_row      boolean primary key default true check (is_only_row),
    daily_tokens     bigint check (daily_tokens >= 0),
    keep_turns_days  integer check (keep_turns_days >= 0),
    keep_traces_days integer check (keep_traces_days >= 0),
    timezone         text collate "C" not null default 'UTC'
);
alter table tenant_defaults enable row level security;

alter table providers
    add column trial text collate "C" check (trial in ('granted', 'taken')),
    add column trial_granted_at timestamptz;
