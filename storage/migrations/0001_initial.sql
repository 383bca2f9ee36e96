create extension if not exists btree_gist;
create extension if not exists vector;

-- Ids use the "C" collation: it is the fastest, and sorts alike on every server.
-- An audience is '' for the whole tenant, or the id of a private channel.

create table tenants (
    id        text collate "C" primary key,
    catalogue text not null default ''  -- TOML, added to the default keys
);

-- Apart from tenants, because workers write it for every window.
create table tenant_service (
    tenant    text collate "C" primary key,
    served_at timestamptz not null default now()
);

create table channels (
    tenant        text collate "C" not null,
    id            text collate "C" not null,
    name          text,
    named_at      timestamptz,
    visibility    text not null default 'public' check (visibility in ('public', 'private', 'dm')),
    visibility_at timestamptz,  -- the time of the record that last stated it
    primary key (tenant, id)
);

create table people (
    tenant   text collate "C" not null,
    id       text collate "C" not null,
    name     text not null,
    named_at timestamptz,
    is_bot   boolean not null,
    primary key (tenant, id)
);
create index people_by_first_name on people (tenant, split_part(lower(name), ' ', 1));

create table turns (
    tenant      text collate "C" not null,
    channel     text collate "C" not null,
    id          text collate "C" not null,
    thread      text collate "C" not null default '',
    author      text collate "C" not null,
    author_name text,
    role        text not null default 'user',
    ts          timestamptz not null,
    text        text not null,
    reply_to    text collate "C",
    timezone    text,
    mentions    jsonb,
    edited_ts   timestamptz,
    ends_thread boolean not null default false,
    live        boolean not null default false,
    received_at timestamptz not null default now(),
    window_id   bigint,
    primary key (tenant, channel, id)
);
create index turns_in_order on turns (tenant, channel, thread, ts) where window_id is not null;
create index turns_uncut on turns (tenant, channel, thread, ts) where window_id is null;
create index turns_by_author on turns (tenant, author, ts) where window_id is not null;
create index turns_by_window on turns (window_id) where window_id is not null;

-- The texts that edits have replaced.
create table turn_revisions (
    tenant     text collate "C" not null,
    channel    text collate "C" not null,
    id         text collate "C" not null,
    written_at timestamptz not null,
    text       text not null,
    primary key (tenant, channel, id, written_at),
    foreign key (tenant, channel, id) references turns on delete cascade
);

create function turn_digest(channel text, id text) returns bytea language sql stable parallel safe
return sha256(convert_to(length(channel) || ':' || channel || id, 'UTF8'));

create table tombstones (
    tenant  text collate "C" not null,
    kind    text not null check (kind in ('turn', 'person', 'channel')),
    digest  bytea not null,
    left_on date not null default current_date,
    primary key (tenant, kind, digest)
);

create table windows (
    id          bigint generated always as identity primary key,
    tenant      text collate "C" not null,
    channel     text collate "C" not null,
    thread      text collate "C" not null,
    first_ts    timestamptz not null,
    last_ts     timestamptz not null,
    turns       integer not null,
    closed_by   text not null,
    live        boolean not null,
    state       text not null default 'ready' check (state in ('ready', 'leased', 'done', 'parked')),
    due_at      timestamptz not null default now(),
    attempts    integer not null default 0,
    stalls      integer not null default 0,  -- server errors that this window may have caused
    lease_token uuid,
    lease_until timestamptz,
    error       text,
    check ((state = 'leased') = (lease_token is not null and lease_until is not null))
);
create index windows_ready on windows (tenant, live desc, due_at, id) where state = 'ready';
create index windows_leased on windows (lease_until) where state = 'leased';
create index windows_parked on windows (tenant) where state = 'parked';
create index windows_in_order on windows (tenant, channel, thread, last_ts);

-- A model server. Tenants share it, so a pause is no tenant's data.
create table providers (
    id           text collate "C" primary key,
    paused_until timestamptz,
    failing_from timestamptz,
    failures     integer not null default 0,
    reason       text,
    needs_person boolean not null default false
);

create table traces (
    id                bigint generated always as identity primary key,
    tenant            text collate "C" not null,
    window_id         bigint not null,
    shown             bytea[] not null,  -- turn_digest of each turn in the prompt
    prompt            jsonb,             -- null, like the reply, once one of those turns is deleted
    reply             text,
    model             text not null,
    prompt_tokens     integer not null,
    completion_tokens integer not null,
    seconds           double precision not null,
    error             text,
    recorded_at       timestamptz not null default now()
);
create index traces_by_turn on traces using gin (shown);

create table rejections (
    tenant     text collate "C" not null,
    window_id  bigint not null,
    turn_id    text collate "C",
    key        text not null,
    value      text not null,
    check_name text not null,
    reason     text not null
);
create index rejections_by_window on rejections (window_id);

create table claims (
    tenant          text collate "C" not null,
    id              text collate "C" not null,
    subject         text collate "C" not null,
    key             text collate "C" not null,
    value           text not null,
    speaker         text collate "C" not null,
    said_at         timestamptz not null,
    op              text not null check (op in ('assert', 'correct', 'retract')),
    target          text,
    valid_from      timestamptz,
    valid_to        timestamptz check (valid_to >= valid_from),
    confidence      double precision not null check (confidence between 0 and 1),
    channel         text collate "C",
    turn_id         text collate "C",
    position        integer not null,
    doubt           text,
    quote           text,
    entailment      double precision,  -- null if the claim is unchecked
    context_channel text collate "C",
    context_turn_id text collate "C",
    extractor       text,  -- null for a ready-made claim
    schema_version  integer,
    recorded_at     timestamptz not null default now(),
    retired_at      timestamptz,  -- a later extraction of its turn replaced it
    primary key (tenant, id)
);
create index claims_by_slot on claims (tenant, subject, key);
create index claims_by_turn on claims (tenant, channel, turn_id) where channel is not null;
create index claims_by_context on claims (tenant, context_channel, context_turn_id) where context_turn_id is not null;

-- "Are these two the same?" A row with no answer is a nomination. The slot is '' for a pair of keys.
create table verdicts (
    tenant     text collate "C" not null,
    subject    text collate "C" not null,
    slot       text collate "C" not null,
    id         text collate "C" not null,
    one        text not null,
    other      text not null,
    same       boolean,
    decided_by text,
    decided_at timestamptz,
    primary key (tenant, subject, id)
);
create index verdicts_wanted on verdicts (tenant) where same is null;

create table rulings (
    id          bigint generated always as identity primary key,
    tenant      text collate "C" not null,
    audience    text collate "C" not null default '',
    subject     text collate "C" not null,
    key         text collate "C" not null,
    decision_id text collate "C",
    accept      boolean not null,
    op          text not null,
    value       text not null,
    channel     text collate "C",
    turn_ids    text[] not null default '{}',
    pinned      boolean not null default false,
    actor       text not null,
    reason      text not null,
    ruled_at    timestamptz not null default now(),
    undone_at   timestamptz
);
create index rulings_by_subject on rulings (tenant, subject);

-- One row for each fold that is stored: the public one, and an overlay for each private channel with claims in it.
create table slots (
    tenant      text collate "C" not null,
    subject     text collate "C" not null,
    slot        text collate "C" not null,
    audience    text collate "C" not null,
    fingerprint text not null,  -- of the rules that the state was folded under
    state       text not null,
    primary key (tenant, subject, slot, audience)
);

create table facts (
    tenant         text collate "C" not null,
    audience       text collate "C" not null,
    subject        text collate "C" not null,
    slot           text collate "C" not null,
    id             text collate "C" not null,
    key            text collate "C" not null,
    value          text not null,
    standing       text not null check (standing in ('timeline', 'history', 'corrected', 'disputed', 'held')),
    valid_from     timestamptz,
    valid_to       timestamptz check (valid_to >= valid_from),
    one_valued     boolean not null,
    authority      smallint not null,
    strength       double precision not null,
    confirmed_at   timestamptz not null,
    half_life_days double precision not null,
    first_claim    text collate "C" not null,
    ended_by       text collate "C",
    recorded_from  timestamptz not null,
    recorded_to    timestamptz,
    primary key (tenant, id, audience, recorded_from),
    foreign key (tenant, first_claim) references claims on delete cascade,
    constraint one_value_at_a_time exclude using gist (
        subject with =, slot with =, tenant with =, audience with =, tstzrange(valid_from, valid_to) with &&
    ) where (one_valued and standing = 'timeline' and recorded_to is null)
);
create unique index facts_live on facts (tenant, id, audience) where recorded_to is null;
create index facts_by_slot on facts (tenant, subject, slot, audience);
create index facts_by_first_claim on facts (tenant, first_claim);

create table evidence (
    tenant        text collate "C" not null,
    audience      text collate "C" not null,
    subject       text collate "C" not null,
    slot          text collate "C" not null,
    claim_id      text collate "C" not null,
    fact_id       text collate "C" not null,
    recorded_from timestamptz not null,
    recorded_to   timestamptz,
    primary key (tenant, claim_id, audience, recorded_from),
    foreign key (tenant, claim_id) references claims on delete cascade
);
create index evidence_by_fact on evidence (tenant, subject, slot, audience, fact_id);

create table decisions (
    tenant            text collate "C" not null,
    audience          text collate "C" not null,
    subject           text collate "C" not null,
    slot              text collate "C" not null,
    id                text collate "C" not null,
    key               text collate "C" not null,
    outcome           text not null,
    rule              text not null,
    reason            text not null,
    challenger_claim  text collate "C" not null,
    challenger_weight double precision not null,
    holder_claim      text collate "C",
    holder_weight     double precision,
    decided_at        timestamptz not null,
    open              boolean not null,
    recorded_at       timestamptz not null,
    voided_at         timestamptz,
    primary key (tenant, id, audience),
    foreign key (tenant, challenger_claim) references claims on delete cascade,
    foreign key (tenant, holder_claim) references claims on delete cascade
);
create index decisions_by_slot on decisions (tenant, subject, slot, audience);
create index decisions_in_order on decisions (tenant, decided_at, id);
create index decisions_by_challenger on decisions (tenant, challenger_claim);
create index decisions_by_holder on decisions (tenant, holder_claim);

-- The model is part of the key, so that two vector spaces never mix.
create table embeddings (
    tenant    text collate "C" not null,
    model     text collate "C" not null,
    kind      text collate "C" not null,
    item_id   text collate "C" not null,
    audience  text collate "C" not null,
    subject   text collate "C",
    embedding vector not null,
    primary key (tenant, model, kind, item_id, audience)
);
