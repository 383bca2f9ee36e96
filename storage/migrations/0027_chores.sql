create table chore_failures (
    tenant       text collate "C" not null,
    chore        text collate "C" not null,
    reason       text not null,
    failing_from timestamptz not null default now(),
    primary key (tenant, chore)
);
alter table chore_failures enable row level security;

alter table vectors set (parallel_workers = 0);
