alter table turns add column used text collate "C";

create table reads (
    tenant   text collate "C" not null,
    id       text collate "C" not null,
    channel  text collate "C",  -- Where the reader spoke. Only those who may see that channel may know of the read.
    audience text collate "C" not null,
    read_at  timestamptz not null default clock_timestamp(),
    known_at timestamptz not null,  -- The time as of which memory was read.
    speaker  bytea,  -- An id_digest, like `subject`.
    subject  bytea,
    asking   bigint,  -- The passage_id of the asking turn.
    said_in  text collate "C",
    since    timestamptz,
    until    timestamptz,
    budget   integer not null,
    asked_on date not null,  -- On the asker's calendar.
    support  smallint not null,  -- As `pipeline.read.search.support.Support`.
    lines    jsonb not null,  -- Those served and then those cut, each a `storage.reads.LineRef`.
    primary key (tenant, id)
);
create index reads_by_time on reads (tenant, read_at);
alter table reads enable row level security;
