create table tokens (
    tenant     text collate "C" not null,
    id         text collate "C" primary key,
    digest     bytea not null unique,
    name       text not null,
    scopes     text[] not null check (scopes <@ '{write,read,review,sql}' and scopes <> '{}'),
    channels   text[],  -- the private channels granted; null is all of them
    sql_role   name unique,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

-- An expired or forgotten turn has lost its text but not its claims. A person, channel or tenant is barred for what
-- was said up to `until`, or for ever if that is null.
alter table tombstones
    drop constraint tombstones_kind_check,
    add check (kind in ('turn', 'expired', 'forgotten', 'claim', 'person', 'channel', 'tenant')),
    add column until timestamptz;

create function id_digest(id text) returns bytea language sql stable parallel safe return turn_digest('', id);

alter table channels add column excluded boolean not null default false;

alter table tenants
    add column keep_turns_days integer check (keep_turns_days >= 0),  -- null is for ever
    add column keep_traces_days integer check (keep_traces_days >= 0);

-- Further ids of one person. `person` is never itself an `id` here.
create table merged_ids (
    tenant text collate "C" not null,
    id     text collate "C" not null,
    person text collate "C" not null check (person <> id),
    primary key (tenant, id)
);

-- Set where a merge has moved the row, so that a split can move it back.
alter table claims add column given_subject text collate "C", add column given_speaker text collate "C";
alter table rulings add column given_subject text collate "C";

create index turns_uncut_live on turns (tenant, channel, thread, ts) where window_id is null and live;
create index traces_with_text on traces (tenant, recorded_at) where prompt is not null;
