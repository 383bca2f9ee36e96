create table refused (
    tenant     text collate "C" not null,  -- Empty if the task named none that is valid.
    id         bytea not null,  -- A digest, so that a task which comes twice is kept once.
    channel    text collate "C",
    turn       text collate "C",
    thread     text collate "C",
    terms      text[] collate "C" not null,  -- The ids and words in it that may name someone, for an erasure to find.
    record     text,  -- Redacted JSON. Null if it could not be read, or may be of what was erased.
    cause      text not null,
    backfill   boolean not null,
    refused_at timestamptz not null default clock_timestamp(),
    primary key (tenant, id)
);
alter table refused enable row level security;
