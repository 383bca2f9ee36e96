-- Factfold's whole schema, in the order of a turn's path. The migrations build it, and tests/storage/test_schema.py
-- checks that they build exactly this.
--
--    1. Tenants and tokens    who may write and read
--    2. Ingest                a turn is stored
--    3. Windows               turns are grouped, and the groups are queued
--    4. Extraction            a model reads a window, and claims come of it
--    5. The fold              claims, verdicts and rulings become facts and a conflict log
--    6. Consolidation         episodes, lessons and profiles are written each night
--    7. Search                facts, summaries and turns are indexed
--    8. The change feed       replicas learn what to fetch again, and subscribers hear of events
--    9. SQL readers           row-level policies, and the views of memory_v1
--   10. Operations
--
-- Ids use the "C" collation: it is the fastest, and sorts alike on every server. An audience is '' for the whole
-- tenant, or the id of a private channel.
--
-- Whatever is derived from turns lists them in `source_turns`, as [{"channel", "id", "author", "thread"}], beginning
-- with one of its own channel. The list outlives their expiry. storage/sources.py removes rows by it, and has the rule.

create extension if not exists btree_gist;
create extension if not exists btree_gin;
create extension if not exists vector;


-- 1. Tenants and tokens -----------------------------------------------------------------------------------------------

-- A tenant is one separate memory, such as a workspace. This row holds its settings.
create table tenants (
    id               text collate "C" primary key,
    catalogue        text not null default '',  -- TOML that is added to the default keys.
    instructions     text not null default '',  -- Text that is added to the hosted model's prompt.
    daily_tokens     bigint check (daily_tokens >= 0),  -- The budget for model calls. Null is no limit.
    keep_turns_days  integer check (keep_turns_days >= 0),  -- Null is for ever, here and below.
    keep_traces_days integer check (keep_traces_days >= 0),
    timezone         text not null default 'UTC',  -- It decides when its night is, and is the last resort for dates.
    vector_space     text,  -- The embedding model that made all of the tenant's vectors.
    created_at       timestamptz not null default now()
);

-- A new tenant begins with these settings. It has no row until the operator has chosen some.
create table tenant_defaults (
    is_only_row      boolean primary key default true check (is_only_row),
    daily_tokens     bigint check (daily_tokens >= 0),
    keep_turns_days  integer check (keep_turns_days >= 0),
    keep_traces_days integer check (keep_traces_days >= 0),
    timezone         text collate "C" not null default 'UTC'
);

-- An access token belongs to one tenant, or reaches all. Only its hash is stored.
create table tokens (
    tenant     text collate "C",  -- Null is all of them, and then each request names one.
    id         text collate "C" primary key,
    digest     bytea not null unique,
    name       text not null,
    scopes     text[] not null check (scopes <@ '{write,read,review,sql,admin}' and scopes <> '{}'),
    channels   text[],  -- The private channels that it may read. Null is all of them.
    sql_role   name unique,  -- The Postgres login whose password it is, if it has the scope sql.
    created_at timestamptz not null default now(),
    revoked_at timestamptz,
    constraint tokens_reach check (
        case when tenant is null then 'sql' <> all(scopes) and sql_role is null else 'admin' <> all(scopes) end
    )
);


-- 2. Ingest -----------------------------------------------------------------------------------------------------------

-- A channel has a name and a visibility. Any record can close it, but only a request about the channel opens it.
create table channels (
    tenant        text collate "C" not null,
    id            text collate "C" not null,
    name          text,
    named_at      timestamptz,  -- The time of the record that last stated the name.
    visibility    text not null default 'public' check (visibility in ('public', 'private', 'dm')),
    visibility_at timestamptz,  -- Only a later request opens it. The year 9999 means that an admin has closed it.
    excluded      boolean not null default false,  -- New turns in it are not stored.
    guild         text,  -- Discord's server id, for links to messages.
    primary key (tenant, id)
);

-- Return the audience of what is said in a channel.
create function audience_of(channel text, visibility text) returns text language sql immutable parallel safe
return case when visibility <> 'public' then channel else '' end;

-- Say whether a reader may see what belongs to an audience. Every query, view and policy decides it here, and
-- `storage.channels.may_see` is the same rule in Python. A reader is given as their own audience.
create function may_see(reader text, audience text) returns boolean language sql immutable parallel safe
return audience collate "C" in ('', reader);

-- Say whether an audience is public, or among the private channels that were granted. Null grants all of them.
create function is_granted(granted text[], audience text) returns boolean language sql immutable parallel safe
return audience = '' or granted is null or audience collate "C" = any(granted);

-- Everyone who has written or been mentioned is listed with their latest name in each channel.
create table people (
    tenant   text collate "C" not null,
    id       text collate "C" not null,
    channel  text collate "C" not null,
    name     text not null,
    named_at timestamptz,  -- Null for someone who has only been mentioned.
    is_bot   boolean not null,
    primary key (tenant, id, channel)
);
create index people_by_first_name on people (tenant, split_part(lower(name), ' ', 1));

-- Split a name into the words that it is found by, in lower case and without accents.
create function name_words(name text) returns text[] language sql immutable parallel safe
return array_remove(regexp_split_to_array(translate(
    replace(lower(regexp_replace(normalize(name, nfkd), '[\u0300-\u036f]', '', 'g')), 'ß', 'ss'), 'øØłŁđĐı', 'oollddi'
), '[\s!-/:-@\[-`{-~’]+'), '');
create index people_by_word on people using gin (tenant, array_to_tsvector(name_words(name))) with (fastupdate = off);
create index people_by_name on people (tenant, lower(name), id);

-- Return a person's latest name in the channels that a reader may see.
create function name_for(owner text, reader text, person text) returns table (name text) language sql stable
begin atomic
    select name from (
        select name, channel from people where (tenant, id) = (owner collate "C", person collate "C")
        order by named_at desc nulls last, channel offset 0
    ) as used
    where (
        select may_see(reader, audience_of(id, visibility)) from channels
        where (tenant, id) = (owner collate "C", used.channel)
    )
    limit 1;
end;

-- Return that name as a value. A query of many rows joins `name_for`: see "Steering the planner" in storage/README.md.
create function name_of(owner text, reader text, person text) returns text language sql stable
return (select name from name_for(owner, reader, person));

-- Each row says that an id is a further id of a person. A `person` is never itself an `id` here.
create table merged_ids (
    tenant text collate "C" not null,
    id     text collate "C" not null,
    person text collate "C" not null check (person <> id),
    primary key (tenant, id)
);

-- A turn is one chat message, with its latest text. It is "uncut" until it is put in a window.
create table turns (
    tenant      text collate "C" not null,
    channel     text collate "C" not null,
    id          text collate "C" not null,
    thread      text collate "C" not null default '',  -- The id of the thread's root, or '' in the channel itself.
    author      text collate "C" not null,
    author_name text,
    role        text not null default 'user',
    ts          timestamptz not null,
    text        text not null,
    reply_to    text collate "C",
    timezone    text,  -- An IANA name, or else the offset that ts was written in, as in 'UTC-08:00'.
    mentions    jsonb,  -- It maps user ids to the names that stand in the text.
    edited_ts   timestamptz,
    ends_thread boolean not null default false,  -- Its window closes without waiting for more turns.
    live        boolean not null default false,  -- It came from a running chat, and goes before any backfill.
    received_at timestamptz not null default now(),
    window_id   bigint,
    withheld    boolean not null default false,  -- It tells of a person who was erased, so its words are copied nowhere.
    -- If it is worded as a request to forget, this says what came of it. It is 'new' only until its commit.
    forget_request text check (forget_request in ('new', 'not_to_a_bot', 'unclear', 'forgot_turn', 'forgot_facts')),
    forgot_from timestamptz,  -- The time of the turn that its "forget that" removed.
    used        text collate "C",  -- The id of the read that a bot's reply was made from.
    primary key (tenant, channel, id)
);
create index turns_uncut on turns (tenant, channel, thread, ts) where window_id is null;
create index turns_uncut_live on turns (tenant, channel, thread, ts) where window_id is null and live;
create index turns_in_order on turns (tenant, channel, thread, ts) where window_id is not null and thread is not null;
create index turns_by_author on turns (tenant, author, ts);
create index turns_asking_to_forget on turns (tenant, channel, ts) where forget_request is not null;
create index turns_by_window on turns (window_id) where window_id is not null;

-- These are the texts that edits have replaced.
create table turn_revisions (
    tenant     text collate "C" not null,
    channel    text collate "C" not null,
    id         text collate "C" not null,
    written_at timestamptz not null,
    text       text not null,
    primary key (tenant, channel, id, written_at),
    foreign key (tenant, channel, id) references turns on delete cascade
);

-- Hash a turn's channel and id, so that a row can refer to the turn without spelling either.
create function turn_digest(channel text, id text) returns bytea language sql stable parallel safe
return sha256(convert_to(length(channel) || ':' || channel || id, 'UTF8'));

-- Hash the id of a person, channel or claim in the same way.
create function id_digest(id text) returns bytea language sql stable parallel safe return turn_digest('', id);

-- A tombstone keeps what was removed from being stored again. Its kind says what it blocks:
--   turn                      a turn that was deleted with its claims
--   expired, forgotten        a turn whose text was removed, though claims from it may remain. An edit after
--                             `until` brings an expired one back
--   thread                    the replies in a thread that was deleted
--   claim                     a claim that was forgotten or erased
--   fact                      claims about one person's key, or one value of it, that were said up to `until`
--   person, channel, tenant   whatever they said, or was said in them, up to `until`
--   name                      copies of the turns that have an erased person's name, up to `until`
create table tombstones (
    tenant  text collate "C" not null,
    kind    text not null check (
        kind in ('turn', 'expired', 'forgotten', 'thread', 'claim', 'fact', 'person', 'name', 'channel', 'tenant')
    ),
    digest  bytea not null,  -- The turn_digest or id_digest of what it blocks.
    left_on date not null default current_date,  -- The day on which the tombstone was last written.
    until   timestamptz,  -- Null is for ever.
    erasure bytea not null default '',  -- The id_digest of the erased person or tenant, or of a name's bearer.
    primary key (tenant, kind, digest, erasure)
);


-- 3. Windows ----------------------------------------------------------------------------------------------------------

-- A window is a run of turns in one conversation that a model reads together. This table is also the work queue: a
-- window is ready, leased by a worker, done, or parked because it keeps failing.
create table windows (
    id               bigint generated always as identity primary key,
    tenant           text collate "C" not null,
    channel          text collate "C" not null,
    thread           text collate "C" not null,
    first_ts         timestamptz not null,
    last_ts          timestamptz not null,
    turns            integer not null,
    closed_by        text not null,  -- The reason why it ends where it does.
    live             boolean not null,
    state            text not null default 'ready' check (state in ('ready', 'leased', 'done', 'parked')),
    due_at           timestamptz not null default now(),
    attempts         integer not null default 0,
    stalls           integer not null default 0,  -- The number of server errors that it may have caused.
    lease_token      uuid,
    lease_until      timestamptz,
    error            text,
    done_at          timestamptz,
    claims           integer,  -- The number of claims that its extraction gave.
    extractor        text collate "C",  -- The one that last read it.
    episode_id       text collate "C",  -- The summary that covers it.
    summarized       boolean not null default false,
    summarized_by    text collate "C",  -- The model that last read it for an episode, or 'extractive'.
    summary_attempts integer not null default 0,  -- The runs in which it broke a server that answered others.
    answers_sought   boolean not null default false,  -- Its turns have been compared with the open questions.
    indexed          boolean not null default false,  -- Its turns have their passages.
    pack_limit       integer,  -- After a call for it has failed, the most windows that its next call may hold.
    check ((state = 'leased') = (lease_token is not null and lease_until is not null))
);
create index windows_in_order on windows (tenant, channel, thread, last_ts);
create index windows_ready on windows (tenant, live desc, due_at, id) where state = 'ready';
create index windows_leased on windows (lease_until) where state = 'leased';
create index windows_parked on windows (tenant, first_ts, id) where state = 'parked';
create index windows_done on windows (done_at) include (claims) where done_at is not null;
create index windows_to_summarize on windows (tenant, channel, thread, first_ts) where not summarized;
create index windows_by_episode on windows (tenant, episode_id) where episode_id is not null;
create index windows_to_seek_answers_in on windows (tenant, first_ts) where not answers_sought;
create index windows_to_index on windows (tenant, id) where not indexed;

-- Say whether windows of a tenant's backfill are still to be read. The orders make each test one probe of an index.
create function is_backfilling(text) returns boolean language sql stable
return coalesce((select not live from windows where tenant = $1 collate "C" and state = 'ready' order by live limit 1), false)
    or (select true from windows where tenant = $1 collate "C" and state = 'leased' and not live order by lease_until limit 1)
    is not null;

-- This records when a worker last took one of each tenant's windows, so that tenants take turns. It is apart from
-- `tenants` because it is written for every window.
create table tenant_service (
    tenant    text collate "C" primary key,
    served_at timestamptz not null default now()
);


-- 4. Extraction -------------------------------------------------------------------------------------------------------

-- A provider is a model server. It has a row once it has failed, and a pause holds for every tenant.
create table providers (
    id           text collate "C" primary key,
    paused_until timestamptz,
    failing_from timestamptz,  -- Null once it has answered again.
    failures     integer not null default 0,
    reason       text,
    needs_person boolean not null default false,  -- Waiting will not help, as with a wrong API key.
    trial        text collate "C" check (trial in ('granted', 'taken')),  -- One job may pass the pause, for an analyst.
    trial_granted_at timestamptz
);

-- File a list of sources under its tenant, for their indexes. See "Steering the planner" in storage/README.md.
create function of_tenant(tenant text, source_turns jsonb) returns jsonb language sql immutable parallel safe
return jsonb_set('{}', array[tenant], source_turns);

-- A trace records one model call.
create table traces (
    id                bigint generated always as identity primary key,
    tenant            text collate "C" not null,
    window_ids        bigint[] not null,  -- The windows that it read for claims.
    source_turns      jsonb not null,  -- The turns in the prompt. When one goes, only the counts of tokens stay.
    prompt            jsonb,  -- Null, like the reply, then or once it has expired.
    reply             text,
    model             text not null,
    prompt_tokens     integer not null,
    completion_tokens integer not null,
    seconds           double precision not null,
    error             text,
    recorded_at       timestamptz not null default now()
);
create index traces_by_source on traces using gin (of_tenant(tenant, source_turns) jsonb_path_ops)
with (fastupdate = off);
create index traces_by_time on traces (tenant, recorded_at) include (prompt_tokens, completion_tokens);
create index traces_with_text on traces (tenant, recorded_at) where prompt is not null;

-- Sum a tenant's tokens in this UTC day. A counter's row would make all of the tenant's commits wait for each other.
create function tokens_today(text) returns bigint language sql stable
return (
    select coalesce(sum(prompt_tokens::bigint + completion_tokens), 0) from traces
    where tenant = $1 collate "C" and recorded_at >= date_trunc('day', now(), 'UTC')
);

-- These tenants have spent today's budget, so their windows wait.
create view tenants_over_budget with (security_invoker) as
select id as tenant from tenants
where case when daily_tokens is not null then tokens_today(id) >= daily_tokens else false end;

-- A rejection is something that the model proposed and a check refused.
create table rejections (
    tenant       text collate "C" not null,
    window_id    bigint not null,
    turn_id      text collate "C",
    key          text not null,
    value        text not null,
    check_name   text not null,
    reason       text not null,
    source_turns jsonb not null  -- All that was shown for its window, or only its turn if it has no key or value.
);
create index rejections_by_source on rejections using gin (of_tenant(tenant, source_turns) jsonb_path_ops)
with (fastupdate = off);
create index rejections_by_window on rejections (window_id);
create index rejections_with_text on rejections (tenant) where key <> '' or value <> '';

-- A claim is what one speaker said about one key of one subject. Facts are worked out from claims.
create table claims (
    tenant          text collate "C" not null,
    id              text collate "C" not null,
    subject         text collate "C" not null,
    key             text collate "C" not null,
    value           text not null,
    speaker         text collate "C" not null,
    said_at         timestamptz not null,
    op              text not null check (op in ('assert', 'correct', 'retract')),
    target          text,  -- The value that a correction replaces.
    valid_from      timestamptz,
    valid_to        timestamptz check (valid_to >= valid_from),
    confidence      double precision not null check (confidence between 0 and 1),
    channel         text collate "C",
    turn_id         text collate "C",
    position        integer not null,  -- It orders the claims of one turn.
    doubt           text,  -- Why it needs confirming, whatever its confidence.
    relation        text,  -- Set on a retraction that stands for a comparison.
    quote           text,
    entailment      double precision,  -- How well the quote supports it. Null if no score was stored.
    source_turns    jsonb not null,  -- Its turn, any that gives its value, and those marked "target" and "zone".
    extractor       text,  -- Null for a ready-made claim.
    schema_version  integer,
    token           text collate "C",  -- The id of the token that wrote a ready-made claim. Null for a command's.
    secondhand      boolean not null default false,  -- An agent wrote it, and no turn shows that its speaker said it.
    given_subject   text collate "C",  -- The subject before a merge of ids moved it, so that a split can move it back.
    given_speaker   text collate "C",  -- The same for the speaker.
    recorded_at     timestamptz not null default now(),
    retired_at      timestamptz,  -- When a later extraction of its turn replaced it.
    primary key (tenant, id)
);
create index claims_by_slot on claims (tenant, subject, key, said_at);
create index claims_by_speaker on claims (tenant, speaker) where speaker <> subject;
create index claims_by_turn on claims (tenant, channel, turn_id) where channel is not null;
create index claims_by_source on claims using gin (of_tenant(tenant, source_turns) jsonb_path_ops)
with (fastupdate = off);

-- Say whether a claim ends a value: it is a retraction, or a "used to". `Claim.ends` is the same rule in Python.
create function claim_ends(op text, valid_to timestamptz, said_at timestamptz) returns boolean
language sql immutable parallel safe
return op = 'retract' or coalesce(valid_to <= said_at, false);

-- These are the previews of `reextract`: new extractions of finished windows that have not been applied yet.
create table staged_extractions (
    tenant       text collate "C" not null,
    window_id    bigint not null references windows on delete cascade,
    recipe       text not null,  -- The fingerprint of the extractor, with the tenant's keys and instructions.
    source_turns jsonb not null,  -- The turns that the model could see.
    extraction   text not null,  -- JSON.
    previewed    boolean not null default false,  -- The changes that it would make have been shown.
    primary key (window_id)
);
create index staged_extractions_by_tenant on staged_extractions (tenant, recipe, window_id);
create index staged_extractions_by_source on staged_extractions using gin (of_tenant(tenant, source_turns) jsonb_path_ops)
with (fastupdate = off);

-- Delete a window's preview.
create function unstage_window() returns trigger language plpgsql as $$
begin
    delete from staged_extractions where tenant = old.tenant and window_id = old.id;
    return null;
end $$;
-- A window that is queued again loses its preview.
create trigger unstage_reopened after update of state on windows
for each row when (old.state = 'done' and new.state <> 'done') execute function unstage_window();


-- 5. The fold ---------------------------------------------------------------------------------------------------------
-- A slot is the keys of one subject that compete, such as likes and dislikes. The fold reads a slot's claims in order,
-- with its verdicts and rulings, and writes its facts, evidence and decisions. There is a public fold, and an overlay
-- for each private channel that has claims in the slot. An overlay stores only the rows in which it differs. Where it
-- lacks a row of the public fold, it has a copy that is marked `hidden`.

-- A verdict says whether two values, or two keys, mean the same. A row with no answer is a nomination, still to judge.
create table verdicts (
    tenant     text collate "C" not null,
    subject    text collate "C" not null,
    slot       text collate "C" not null,  -- It is '' for a pair of keys.
    id         text collate "C" not null,
    one        text not null,  -- With `other`, the two spellings, in normal form and sorted order.
    other      text not null,
    same       boolean,
    decided_by text,
    decided_at timestamptz,
    reason     text,
    attempts   integer not null default 0,  -- The number of bad replies.
    primary key (tenant, subject, id)
);
create index verdicts_joining_keys on verdicts (tenant, subject) where slot = '' and same;
create index verdicts_wanted on verdicts (tenant) where same is null;

-- A statement is a turn that may change an earlier claim about one subject: it gave a claim, or sounds like a change.
create table statements (
    tenant      text collate "C" not null,
    channel     text collate "C" not null,
    turn_id     text collate "C" not null,
    subject     text collate "C" not null,  -- A person's id before any merge, or '' for all that groups share.
    said_at     timestamptz not null,
    is_change   boolean not null,
    words_start integer not null,  -- With `words_end`, the part of the turn to judge. It is empty if none is left.
    words_end   integer not null,
    question_id text collate "C",  -- The turn that it answers.
    live        boolean not null,
    due         boolean not null default true,  -- The claims to compare it with must be chosen again.
    primary key (tenant, channel, turn_id, subject),
    foreign key (tenant, channel, turn_id) references turns on delete cascade
);
create index statements_due on statements (tenant, live desc, subject, said_at) where due;
create index statements_settled on statements (tenant, subject, said_at) where not due;
create index statements_by_question on statements (tenant, channel, question_id) where question_id is not null;

-- A comparison asks what a statement says of one earlier claim. One that contests the claim is also stored as a
-- retraction with the same id and the sources of both, which is how the fold applies it.
create table comparisons (
    tenant     text collate "C" not null,
    id         text collate "C" not null,
    channel    text collate "C" not null,
    turn_id    text collate "C" not null,
    subject    text collate "C" not null,
    claim_id   text collate "C" not null,
    relation   text,  -- Null until it is judged.
    confidence double precision,
    decided_by text,
    attempts   integer not null default 0,
    due_at     timestamptz not null default now(),  -- It lies ahead while a judge has it.
    primary key (tenant, id),
    foreign key (tenant, channel, turn_id, subject) references statements on delete cascade,
    foreign key (tenant, claim_id) references claims on delete cascade
);
create index comparisons_by_turn on comparisons (tenant, channel, turn_id, subject);
create index comparisons_by_claim on comparisons (tenant, claim_id);
create index comparisons_waiting on comparisons (tenant, due_at) where relation is null;

-- This is the audit trail: each row is a change that an analyst made, and an undone one stays. A ruling on a conflict or
-- on a fact is an input to the fold. The other kinds only record a change to the catalogue, a lesson or a verdict.
create table rulings (
    id                bigint generated always as identity primary key,
    tenant            text collate "C" not null,
    kind              text not null default 'conflict'
                      check (kind in ('conflict', 'fact', 'setting', 'lesson', 'verdict')),
    subject           text collate "C",
    given_subject     text collate "C",  -- As in claims.
    key               text collate "C",
    action            text not null,  -- For a conflict or a fact, a `conflict.rulings.Action`.
    value             text not null,
    ends              boolean not null default false,  -- The claim that was ruled on ends its value.
    sources           text[] not null default '{}',  -- The `Claim.source` of each claim covered. It outlasts re-extraction.
    since             timestamptz,  -- When the claim that was ruled on was said.
    pinned            boolean not null default false,  -- It also holds against what is said later.
    holder_source     text,  -- With `holder_value`, the claim on the other side.
    holder_value      text,
    decision_id       text collate "C",
    challenger_claim  text collate "C",
    fact_id           text collate "C",
    lesson_id         text collate "C",
    one_claim         text collate "C",  -- With `other_claim`, the claims that spell a verdict's two sides.
    other_claim       text collate "C",
    channels          text[] not null,  -- Whoever may not read one of these may not know of it.
    actor             text not null,
    reason            text not null,
    token             text collate "C",  -- The id of the token that it came with. Null for a command's.
    ruled_at          timestamptz not null default clock_timestamp(),
    undone_at         timestamptz,
    undone_by         text,
    undo_reason       text,
    undo_token        text collate "C",
    -- The rest is a conflict's decision as it stood, from which better settings are proposed.
    rule              text,
    outcome           text,
    overturns         boolean,  -- The analyst disagreed with the rule.
    confidence        double precision,
    challenger_weight double precision,
    holder_strength   double precision,
    holder_age_days   double precision,
    foreign key (tenant, one_claim) references claims on delete cascade,
    foreign key (tenant, other_claim) references claims on delete cascade
);
create index rulings_by_fact on rulings (tenant, fact_id) where fact_id is not null;
create index rulings_by_lesson on rulings (tenant, lesson_id) where lesson_id is not null;
create index rulings_by_one_claim on rulings (tenant, one_claim) where one_claim is not null;
create index rulings_by_other_claim on rulings (tenant, other_claim) where other_claim is not null;
create index rulings_by_subject on rulings (tenant, subject);
create index rulings_in_order on rulings (tenant, ruled_at);
create unique index one_ruling_at_a_time on rulings (tenant, decision_id, channels) where undone_at is null;

-- Return a ruling's audience, which follows its channels from private to public and back. With two private ones it is
-- their ids on two lines, which is no reader's.
create function audience_among(owner text, among text[]) returns text language sql stable
return (
    select coalesce(string_agg(id, e'\n'), '') from channels
    where tenant = owner collate "C" and id = any(among) and audience_of(id, visibility) <> ''
);

-- Count, for each rule and key, the rulings in force that an audience may see, and those that overturned the rule.
create function overturn_counts(audience text)
returns table (tenant text, rule text, key text, rulings bigint, overturned bigint) language sql stable
begin atomic
    select tenant, rule, key, count(*), count(*) filter (where overturns) from rulings
    where kind = 'conflict' and undone_at is null and may_see((select audience), audience_among(tenant, channels))
    group by tenant, rule, key;
end;

-- Each stored fold has a checkpoint here, from which the next claim is folded without a replay.
create table slots (
    tenant      text collate "C" not null,
    subject     text collate "C" not null,
    slot        text collate "C" not null,
    audience    text collate "C" not null,
    fingerprint text not null,  -- It names the rules that the state was folded under. It is '' if none is kept.
    state       text not null,  -- A `SlotState`, as JSON, without the timelines that have rows of their own.
    primary key (tenant, subject, slot, audience)
);
create index slots_by_name on slots (tenant, slot, subject);

-- The checkpoint of a many-valued slot has a row here for each value, so that a step reads and writes only its own.
create table timelines (
    tenant   text collate "C" not null,
    subject  text collate "C" not null,
    slot     text collate "C" not null,
    audience text collate "C" not null,
    id       text collate "C" not null,  -- A hash of the timeline's name, which is a value.
    state    text not null,  -- A `Timeline`, as JSON.
    primary key (tenant, subject, slot, audience, id),
    foreign key (tenant, subject, slot, audience) references slots on delete cascade
);

-- Each row is one version of a fact. `valid_*` is when it was true, and `recorded_*` is when Factfold believed this
-- row: a change closes the row and adds another.
create table facts (
    tenant         text collate "C" not null,
    audience       text collate "C" not null,
    subject        text collate "C" not null,
    slot           text collate "C" not null,
    id             text collate "C" not null,
    key            text collate "C" not null,
    value          text not null,
    -- The standing is the part of the status that time does not change. A fact on the `timeline` is upcoming, current
    -- or past by its dates. One that is `history` was true once, at a time that is unknown or that another covers.
    standing       text not null check (standing in ('timeline', 'history', 'corrected', 'disputed', 'held')),
    valid_from     timestamptz,
    valid_to       timestamptz check (valid_to >= valid_from),
    one_valued     boolean not null,  -- Its key holds one value at a time.
    authority      smallint not null,  -- How far its speaker is believed, as `conflict.claims.Authority`.
    strength       double precision not null,  -- Its weight before decay.
    confirmed_at   timestamptz not null,  -- When it was last said, which is when its decay starts.
    half_life_days double precision not null,
    first_claim    text collate "C" not null,
    ended_by       text collate "C",  -- The claim that ended it.
    recorded_from  timestamptz not null,
    recorded_to    timestamptz,
    hidden         boolean not null default false,
    primary key (tenant, id, audience, recorded_from),
    foreign key (tenant, first_claim) references claims on delete cascade,
    -- A one-valued slot never has two values at once. It is hashed because GiST is slow on four columns of text.
    constraint one_value_at_a_time exclude using gist (
        hash_array_extended(array[tenant, audience, subject, slot], 0) with =, tstzrange(valid_from, valid_to) with &&
    ) where (one_valued and standing = 'timeline' and recorded_to is null)
);
create unique index facts_live on facts (tenant, id, audience) where recorded_to is null;
create index facts_by_slot on facts (tenant, subject, slot, audience);
create index facts_in_order on facts (tenant, subject, slot, coalesce(valid_from, confirmed_at), id);
create index facts_by_first_claim on facts (tenant, first_claim);

-- Return a fact's weight at a time. The bounds keep the product from underflowing, which Postgres treats as an error.
create function decayed(strength float, confirmed_at timestamptz, half_life_days float, at timestamptz)
returns float language sql immutable parallel safe
return greatest(strength, 1e-9)
    * power(2, -least(greatest(extract(epoch from at - confirmed_at)::float, 0) / 86400 / half_life_days, 500));

-- Evidence says which fact a claim supports, and keeps its history as facts do.
create table evidence (
    tenant        text collate "C" not null,
    audience      text collate "C" not null,
    subject       text collate "C" not null,
    slot          text collate "C" not null,
    claim_id      text collate "C" not null,
    fact_id       text collate "C" not null,
    recorded_from timestamptz not null,
    recorded_to   timestamptz,
    hidden        boolean not null default false,
    primary key (tenant, claim_id, audience, recorded_from),
    foreign key (tenant, claim_id) references claims on delete cascade
);
create index evidence_by_fact on evidence (tenant, subject, slot, audience, fact_id);

-- This is the conflict log. In each decision a new claim, the challenger, met the claim that held the slot.
create table decisions (
    tenant            text collate "C" not null,
    audience          text collate "C" not null,
    subject           text collate "C" not null,
    slot              text collate "C" not null,
    id                text collate "C" not null,
    key               text collate "C" not null,
    outcome           text not null,
    rule              text not null,
    reason            text not null,  -- The rule's sentence. `reason_for` adds who said what.
    challenger_claim  text collate "C" not null,
    challenger_weight double precision not null,
    holder_claim      text collate "C",
    holder_weight     double precision,
    decided_at        timestamptz not null,
    open              boolean not null,  -- It waits for an analyst, or for a claim that settles it.
    recorded_at       timestamptz not null,
    voided_at         timestamptz,  -- When a replay of the slot no longer made this decision.
    channel           text collate "C",  -- Where the challenger was said.
    hidden            boolean not null default false,
    extractor         text collate "C",  -- The challenger's, copied by the triggers below so that it can be indexed.
    primary key (tenant, id, audience),
    foreign key (tenant, challenger_claim) references claims on delete cascade,
    foreign key (tenant, holder_claim) references claims on delete cascade
);
create index decisions_by_slot on decisions (tenant, subject, slot, audience);
create index decisions_by_challenger on decisions (tenant, challenger_claim);
create index decisions_by_holder on decisions (tenant, holder_claim);
-- Each filter of the log has an index, so that a page is read in order and not sorted.
create index decisions_in_order on decisions (tenant, decided_at, id)
include (audience, channel, hidden, voided_at, key, rule, outcome, extractor);  -- The charts read only this.
create index decisions_of_subject on decisions (tenant, subject, decided_at, id);
create index decisions_of_key on decisions (tenant, key, decided_at, id);
create index decisions_of_rule on decisions (tenant, rule, decided_at, id);
create index decisions_of_channel on decisions (tenant, channel, decided_at, id);
create index decisions_of_outcome on decisions
    (tenant, (case when voided_at is null then outcome else 'void' end), decided_at, id);
create index decisions_open on decisions (tenant, decided_at, id) where open;
-- Review reads the catalogue's keys one by one, and then all other keys together.
create index decisions_open_by_weight on decisions
    (tenant, audience, round(challenger_weight::numeric, 1), decided_at, id) where open;
create index decisions_open_of_key on decisions
    (tenant, audience, key, round(challenger_weight::numeric, 1), decided_at, id) where open;
create index decisions_of_extractor on decisions (tenant, (coalesce(extractor, 'none')), decided_at, id);
create statistics decisions_extractors on (coalesce(extractor, 'none')) from decisions;
create statistics decisions_outcomes on (case when voided_at is null then outcome else 'void' end) from decisions;

-- Give a new decision the extractor of its challenger. For the subquery, see "Steering the planner" in storage/README.md.
create function copy_extractor() returns trigger language plpgsql set enable_seqscan = off as $$
begin
    new.extractor := (select extractor from claims where (tenant, id) = ((select new.tenant), new.challenger_claim));
    return new;
end $$;
create trigger copy_extractor before insert on decisions for each row execute function copy_extractor();

-- Keep that copy right when another judge gives a verdict again.
create function follow_extractor() returns trigger language plpgsql as $$
begin
    update decisions set extractor = new.extractor where (tenant, challenger_claim) = (new.tenant, new.id);
    return null;
end $$;
create trigger follow_extractor after update of extractor on claims
for each row when (old.extractor is distinct from new.extractor) execute function follow_extractor();

-- Return the name of a subject that is a channel, if the reader may see that channel.
create function channel_subject_name(owner text, reader text, subject text) returns text language sql stable
return (
    select '#' || name from channels
    where (tenant, id) = (owner collate "C", substr(subject, length('channel:') + 1) collate "C")
        and may_see(reader, audience_of(id, visibility))
);

-- Word one side of a conflict for a reader: who it was, and their quote or else the key and value.
create function who_said_what(reader text, claim claims) returns text language sql stable
return coalesce(name_of((claim).tenant, reader, (claim).speaker), (claim).speaker) || case
    when length((claim).quote) > 300 then ' said “' || left((claim).quote, 300) || '…”'
    when (claim).quote <> '' then ' said “' || (claim).quote || '”'
    when (claim).relation is not null then ' said something that is not quoted'
    else case when claim_ends((claim).op, (claim).valid_to, (claim).said_at) then ' ended ' else ' stated ' end
        || (claim).key || coalesce(' “' || nullif((claim).value, '') || '”', '')
end || case when (claim).secondhand then ' (according to an agent)' else '' end;

-- Return an entry's whole reason. It is put together when read, since quotes can be removed and names differ by reader.
create function reason_for(reader text, grounds text, holder claims, challenger claims) returns text language sql stable
return grounds || coalesce(' ' || regexp_replace(case
    when (holder).id is null then who_said_what(reader, challenger)
    when (holder).said_at > (challenger).said_at
        then who_said_what(reader, challenger) || ', and then ' || who_said_what(reader, holder)
    else who_said_what(reader, holder) || ', and then ' || who_said_what(reader, challenger)
end || '.', '(?<=[.!?…]”)[.]$', ''), '') || case
    when (challenger).relation is null then ''
    else ' The model ' || (challenger).extractor || ' judged what the later message means.'
end;

-- Say whether a row was on record at a time or, if that is null, is on record now.
create function on_record(recorded_from timestamptz, recorded_to timestamptz, known_at timestamptz) returns boolean
language sql immutable parallel safe
return case when known_at is null then recorded_to is null else tstzrange(recorded_from, recorded_to) @> known_at end;

-- Return the facts that a reader is told: their overlay's rows, and the public rows for which it has none.
create function facts_for(reader text, known_at timestamptz) returns setof facts language sql stable
begin atomic
    select * from facts as fact
    where may_see(reader, audience) and on_record(recorded_from, recorded_to, known_at) and not hidden
        and (reader = '' or audience <> '' or not exists (
            select from facts where (tenant, id, audience) = (fact.tenant, fact.id, reader)
                and on_record(recorded_from, recorded_to, known_at)
            offset 0
        ));
end;

-- Return their evidence in the same way.
create function evidence_for(reader text, known_at timestamptz) returns setof evidence language sql stable
begin atomic
    select * from evidence as support
    where may_see(reader, audience) and on_record(recorded_from, recorded_to, known_at) and not hidden
        and (reader = '' or audience <> '' or not exists (
            select from evidence where (tenant, claim_id, audience) = (support.tenant, support.claim_id, reader)
                and on_record(recorded_from, recorded_to, known_at)
            offset 0
        ));
end;

-- Return their conflict log in the same way, except that a void entry of the overlay yields to a public one.
create function decisions_for(reader text) returns setof decisions language sql stable
begin atomic
    select * from decisions as decision
    where may_see(reader, audience) and not hidden and (reader = '' or audience <> '' and voided_at is null or not exists (
        select from decisions where (tenant, id) = (decision.tenant, decision.id)
            and audience = case when decision.audience = '' then reader else '' end
            and (audience = '' or voided_at is null)
        offset 0
    ));
end;

-- Return the conflicts of public memory and of all granted channels, each once. Of an entry's copies, one that stands
-- goes before a void one, and then the public one first. One that was challenged in private has no other copy.
create function decisions_among(granted text[]) returns setof decisions language sql stable
begin atomic
    select * from decisions as decision
    where is_granted(granted, audience) and not hidden and (audience = '' and voided_at is null or audience = channel or not exists (
        select from decisions where (tenant, id) = (decision.tenant, decision.id) and is_granted(granted, audience) and not hidden
            and (voided_at is not null, audience) < (decision.voided_at is not null, decision.audience)
        offset 0
    ));
end;


-- 6. Consolidation ----------------------------------------------------------------------------------------------------

-- Each run of a tenant's consolidation has a row, which is its lease while it runs and its report afterwards.
create table consolidations (
    tenant      text collate "C" not null,
    started_at  timestamptz not null default clock_timestamp(),
    lease_until timestamptz,
    slept_at    timestamptz,  -- When the run marked as dormant whatever had decayed by then.
    finished_at timestamptz,
    report      jsonb,
    primary key (tenant, started_at)
);
create unique index one_consolidation_at_a_time on consolidations (tenant) where finished_at is null;

-- Return when a tenant's facts were last marked dormant, up to `known_at` or, if that is null, up to now.
create function slept_at(owner text, known_at timestamptz) returns timestamptz language sql stable
return (
    select slept_at from consolidations
    where tenant = owner collate "C" and slept_at <= coalesce(known_at, 'infinity')
    order by started_at desc limit 1
);

-- Say whether something had all but decayed when facts were last marked dormant. Search leaves such things out.
create function is_dormant(
    strength float, confirmed_at timestamptz, half_life_days float, recorded_at timestamptz, slept_at timestamptz
) returns boolean language sql immutable parallel safe
return coalesce(recorded_at <= slept_at and decayed(strength, confirmed_at, half_life_days, slept_at) < 0.05, false);

-- A summary is an episode, which tells what a conversation was about, or a lesson, which an analyst must approve.
-- The third kind has no text: an answer records that a later turn answered an episode's open question.
create table summaries (
    tenant         text collate "C" not null,
    id             text collate "C" not null,
    kind           text not null check (kind in ('episode', 'lesson', 'answer')),
    channel        text collate "C" not null,
    title          text not null,
    text           text not null,
    open_questions text[] not null default '{}',  -- As its conversation left them. `still_open` has today's.
    asked_in       text[] collate "C" not null default '{}',  -- The id of each question's turn.
    question       bytea,  -- For an answer, the turn_digest of the turn that asked.
    importance     double precision not null check (importance between 0 and 1),
    first_ts       timestamptz not null,
    last_ts        timestamptz not null,
    written_by     text not null,
    review         text not null check (review in ('waiting', 'approved', 'rejected')),
    reviewed_by    text,
    review_reason  text,
    reviewed_at    timestamptz,
    recorded_at    timestamptz not null default clock_timestamp(),
    retired_at     timestamptz,  -- When its conversation was summarized again.
    source_turns   jsonb not null,
    primary key (tenant, id)
);
create index summaries_in_order on summaries (tenant, kind, last_ts);
create index summaries_that_ask on summaries (tenant, last_ts) where asked_in <> '{}' and retired_at is null;
create index summaries_that_answer on summaries (tenant, question) where question is not null;
create index summaries_by_source on summaries using gin (of_tenant(tenant, source_turns) jsonb_path_ops)
with (fastupdate = off);
-- A lesson takes its reviews with it.
alter table rulings add foreign key (tenant, lesson_id) references summaries on delete cascade;

-- Return the questions of an episode to which a reader had no answer at a time, as known then. Null times mean now.
create function still_open(reader text, episode summaries, at timestamptz, known_at timestamptz)
returns table (text text, turn_id text, place bigint) language sql stable
begin atomic
    select * from unnest((episode).open_questions, (episode).asked_in) with ordinality as asked (text, turn_id, place)
    where not exists (
        select from summaries as answer join channels on (channels.tenant, channels.id) = (answer.tenant, answer.channel)
        where (answer.tenant, answer.question) = ((episode).tenant, turn_digest((episode).channel, asked.turn_id))
            and may_see(reader, audience_of(channels.id, visibility))
            and answer.last_ts <= coalesce(at, 'infinity') and answer.recorded_at <= coalesce(known_at, 'infinity')
    );
end;

-- A profile is a subject's facts written out as a short text, for one audience.
create table profiles (
    tenant     text collate "C" not null,
    subject    text collate "C" not null,
    audience   text collate "C" not null,
    text       text not null,
    facts      text[] not null,  -- The ids of the facts in it.
    due_at     timestamptz,  -- When it may next differ, and so must be written again.
    written_at timestamptz not null default now(),
    primary key (tenant, subject, audience)
);


-- 7. Search -----------------------------------------------------------------------------------------------------------

-- Derive a passage's id from the thing that it stands for.
create function passage_id(kind text, channel text, ref text) returns bigint language sql stable parallel safe
return ('x' || encode(substr(turn_digest(kind || ':' || channel, ref), 1, 8), 'hex'))::bit(64)::bigint;

-- Turn a text into the words that it is found by: English stems without accents, whole ids and names with symbols, and
-- pairs of characters in scripts that have no spaces. A Han character counts alone too, as does a Korean syllable that
-- may have a particle after it.
create function search_words(text) returns tsvector language plpgsql immutable parallel safe as $$
declare
    is_ascii constant boolean := octet_length($1) = length($1);
    unspaced constant text := '[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+';
    plain constant text := case when is_ascii then $1
        else normalize(regexp_replace(normalize($1, nfkd), '[\u0300-\u036f]', '', 'g'), nfkc) end;
    words text[] := '{}';
begin
    if plain ~ '[A-Za-z][-_+#0-9]|[#.][A-Za-z0-9]' then
        words := array(
            select symbol[1] from regexp_matches(
                lower(plain collate "C"),
                '(?<![a-z0-9/#.+_-])([a-z][a-z0-9]*(?:[-_.#][a-z0-9]+)+|[a-z]+(?:\+\+|#)|#[0-9]+|\.[a-z]+)', 'g'
            ) as symbol
            where length(symbol[1]) <= 80 and symbol[1] ~ '[0-9_+#]|^\.'
        );
    end if;
    if is_ascii then
        return strip(to_tsvector('english', plain)) || array_to_tsvector(words);
    end if;
    return strip(to_tsvector('english', regexp_replace(plain, unspaced, ' ', 'g'))) || array_to_tsvector(words || array(
        select substr(run[1], place, size)
        from regexp_matches(plain, unspaced, 'g') as run, generate_series(1, length(run[1])) as place,
             generate_series(1, 2) as size
        where size = 2 and place < length(run[1]) or size = 1 and (
            length(run[1]) = 1 or substr(run[1], place, 1) ~ '[\u3400-\u9fff]'
            or length(run[1]) = 2 and place = 1 and run[1] ~ '^[\uac00-\ud7af]'
        )
    ));
end $$;

-- A passage is the searchable text of one fact, summary or turn. Whether it may be shown is asked of the thing itself,
-- at the time of the search.
create table passages (
    tenant     text collate "C" not null,
    id         bigint not null,
    kind       text not null check (kind in ('fact', 'episode', 'lesson', 'turn')),
    ref        text collate "C" not null,  -- The id of the fact, summary or turn.
    channel    text collate "C",
    thread     text collate "C",
    people     text[] not null,  -- A fact's subject, or the authors.
    at         timestamptz not null,  -- When it was said.
    text       text not null,
    words      tsvector not null,
    known_from timestamptz not null,  -- When Factfold learned it.
    primary key (tenant, id)
);
create index passages_by_word on passages using gin (words, people, tenant);
-- For the condition, see "Steering the planner" in storage/README.md.
create index passages_by_time on passages (tenant, kind, at) where kind <> '';
create index passages_in_order on passages (tenant, channel, thread, at) where kind = 'turn';

-- These passages wait for a vector.
create table unembedded (
    tenant    text collate "C" not null,
    id        bigint not null,
    queued_at timestamptz not null default now(),
    primary key (tenant, id)
);
create index unembedded_by_age on unembedded (tenant, queued_at);

-- This holds each passage's embedding. storage/indexing.py adds a partial HNSW index for each large tenant.
create table vectors (
    tenant    text collate "C" not null,
    id        bigint not null,
    embedding halfvec not null,
    primary key (tenant, id)
);

-- Queue the passages that a statement added for embedding.
create function queue_passages() returns trigger language plpgsql as $$
begin
    insert into unembedded (tenant, id) select tenant, id from added on conflict do nothing;
    return null;
end $$;
-- Every new passage is queued.
create trigger queue_added after insert on passages referencing new table as added
for each statement execute function queue_passages();

-- This is the passage that each fact should have, worded as "Ana lives in: Leeds" with a name that its channel knows.
create view fact_passages with (security_invoker) as
select facts.tenant, passage_id('fact', '', first_claim) as id, 'fact' as kind, facts.id as ref, claims.channel,
       null as thread, array[facts.subject] as people, claims.said_at as at, worded.text,
       search_words(worded.text) as words, claims.recorded_at as known_from
from facts
join claims on (claims.tenant, claims.id) = (facts.tenant, first_claim)
cross join left(
    coalesce(name_of(facts.tenant, claims.channel, facts.subject), facts.subject)
        || ' ' || replace(facts.key, '_', ' ') || ': ' || facts.value,
    2000
) as worded (text)
where recorded_to is null;

-- Add a passage for each new fact that has none.
create function index_facts() returns trigger language plpgsql as $$
begin
    insert into passages
    select found.* from added
    cross join lateral (select * from fact_passages where (tenant, ref) = (added.tenant, added.id) limit 1) as found
    where not exists (select from passages where (tenant, id) = (added.tenant, passage_id('fact', '', added.first_claim)) offset 0)
    on conflict do nothing;
    return null;
end $$;
-- A fact can be found from the commit that writes it.
create trigger index_added after insert on facts referencing new table as added
for each statement execute function index_facts();

-- Delete a passage with its vector and its place in the queue. The triggers below call it, so that no way of removing
-- something can leave it findable.
create function drop_passage(owner text, passage bigint) returns void language plpgsql as $$
begin
    delete from passages where (tenant, id) = (owner, passage);
    if found then
        delete from vectors where (tenant, id) = (owner, passage);
        delete from unembedded where (tenant, id) = (owner, passage);
    end if;
end $$;

-- Delete the passage of the fact that a claim began.
create function unindex_claim() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id('fact', '', old.id));
    return null;
end $$;
-- A deleted claim takes that passage with it.
create trigger unindex_deleted after delete on claims for each row execute function unindex_claim();
-- So does a claim that a merge gives to another subject.
create trigger unindex_moved after update of subject on claims
for each row when (old.subject <> new.subject) execute function unindex_claim();

-- Delete a turn's passage.
create function unindex_turn() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id('turn', old.channel, old.id));
    return null;
end $$;
-- A deleted turn takes its passage with it.
create trigger unindex_deleted after delete on turns for each row execute function unindex_turn();
-- So does an edited turn, which is then indexed again.
create trigger unindex_edited after update of text on turns
for each row when (old.text <> new.text) execute function unindex_turn();

-- Delete a summary's passage, and have its windows read again. An answer may still hold for fewer readers.
create function unindex_summary() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id(old.kind, '', old.id));
    update windows set summarized = false, episode_id = null where (tenant, episode_id) = (old.tenant, old.id);
    if old.kind = 'answer' then
        update windows set answers_sought = false where id = any(array(
            select window_id from jsonb_array_elements(old.source_turns) as source
            join turns on (tenant, channel, turns.id) = (old.tenant, source ->> 'channel', source ->> 'id')
        ));
    end if;
    return null;
end $$;
-- This happens whenever a summary is deleted.
create trigger unindex_deleted after delete on summaries for each row execute function unindex_summary();

-- A read records which lines a context block had, so that a bot's answer can be traced. It holds no text, not even the
-- question, and refers to people, turns, facts and summaries by hashes. Its lines are worded again from what is left
-- of those when it is shown, so it can show nothing that has been removed or hidden.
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


-- 8. The change feed --------------------------------------------------------------------------------------------------

-- Put a subject in one of 4,096 buckets.
create function subject_bucket(subject text) returns integer language sql immutable parallel safe
return ('x' || left(md5(subject), 3))::bit(12)::integer;
create index slots_by_bucket on slots (tenant, subject_bucket(subject));

-- This records the last transaction that changed each bucket. It names no subject, so it holds nothing of a person
-- who is erased.
create table changes (
    tenant   text collate "C" not null,
    bucket   integer not null,
    audience text collate "C" not null,
    xid      xid8 not null default pg_current_xact_id(),
    primary key (tenant, bucket, audience)
);

-- Record the folds that a commit has saved in the change feed, and mark their profiles as due. A private profile, or
-- one with a fact that no longer holds, is deleted at once.
create function note_changes(owner text, subjects text[], audiences text[]) returns void language plpgsql as $$
begin
    insert into changes (tenant, bucket, audience)
    select distinct owner, subject_bucket(subject), audience from unnest(subjects, audiences) as folded (subject, audience)
    order by 2, 3
    on conflict (tenant, bucket, audience) do update set xid = pg_current_xact_id();

    with touched as (
        select profiles.subject, profiles.audience, profiles.audience <> '' or exists (
            select from unnest(profiles.facts) as cited (id) where not exists (
                select from facts
                where (tenant, facts.id, audience) = (owner, cited.id, '') and recorded_to is null
                    and facts.subject = profiles.subject and standing = 'timeline' and coalesce(valid_to > now(), true)
            )
        ) as is_wrong
        from profiles
        where tenant = owner and subject = any(subjects) and exists (
            select from unnest(subjects, audiences) as folded (subject, audience)
            where folded.subject = profiles.subject and folded.audience in ('', profiles.audience)
        )
    ), removed as (
        delete from profiles using touched
        where (tenant, profiles.subject, profiles.audience) = (owner, touched.subject, touched.audience) and is_wrong
    )
    update profiles set due_at = now() from touched
    where (tenant, profiles.subject, profiles.audience) = (owner, touched.subject, touched.audience) and not is_wrong;
end $$;

-- An event says that something changed for the readers of an audience. It holds no text, only a reference, and is
-- worded from what its reader may see at the time of reading. An audience's oldest row may be a `horizon`, which says
-- that events up to there are missing.
create table events (
    tenant    text collate "C" not null,
    id        uuid primary key default gen_random_uuid(),  -- It is also the cursor, so a cursor counts nothing.
    position  bigint generated always as identity,  -- Within a tenant, it rises in the order of the commits.
    audience  text collate "C" not null,
    unless    text[] collate "C" not null default '{}',  -- The channels whose overlay has its own copy of the row.
    type      text collate "C" not null,
    reference text collate "C" not null,  -- A fact's or decision's id, the hash of a person's, or when a night began.
    backfill  boolean not null default false,
    at        timestamptz not null default clock_timestamp()
);
create index events_in_order on events (tenant, audience, position);
alter table events enable row level security;

-- Give an event its position as its transaction commits. The lock lasts until the commit is visible, so no event ever
-- appears behind one that has been read. It is the last lock taken, and no client is waited for under it.
create function place_event() returns trigger language plpgsql set enable_seqscan = off as $$
begin
    perform pg_advisory_xact_lock(hashtextextended(new.tenant, 26));
    update events set position = default where id = new.id;
    return null;
end $$;
create constraint trigger place_event after insert on events deferrable initially deferred
for each row execute function place_event();

-- Announce the end of a consolidation. Its report counts private work too, so the event has none of it.
create function announce_consolidation() returns trigger language plpgsql as $$
begin
    insert into events (tenant, audience, type, reference)
    values (new.tenant, '', 'consolidation.finished', to_jsonb(new.started_at) #>> '{}');
    return null;
end $$;
create trigger announce_consolidation after update of report on consolidations
-- Not for a run that broke off, or whose process died.
for each row when (old.report is null and new.report ? 'episodes' and new.slept_at is not null)
execute function announce_consolidation();

-- A webhook is a receiver that follows the events with a cursor of its own.
create table webhooks (
    tenant          text collate "C" not null,
    id              text collate "C" primary key,
    url             text not null,
    secret          text not null,
    types           text[] not null,
    channel         text collate "C",  -- It also gets this channel's private events.
    created_at      timestamptz not null default now(),
    cursor          uuid not null,  -- The last event that was delivered or passed over.
    backfill_from   timestamptz,  -- With `backfill_sent`, how many of a backfill's events it was sent since when.
    backfill_sent   integer not null default 0,
    skipped_after   uuid,  -- With `skipped_because`, where a gap begins that it has yet to be told of.
    skipped_because text check (skipped_because in ('backfill', 'lost')),
    notice_due_at   timestamptz not null default now(),
    due_at          timestamptz default now(),  -- It lies ahead during a lease or a backoff. Null after a 410.
    lease_token     uuid,
    delivered_at    timestamptz,
    failures        integer not null default 0,
    failing_from    timestamptz,
    reason          text
);
create index webhooks_by_tenant on webhooks (tenant);
alter table webhooks enable row level security;

-- List the receivers that have something to be sent, each with when the first of it happened.
create view webhooks_behind with (security_invoker) as
select tenant, id, since from webhooks
cross join lateral (
    select least(min(next.at), case when skipped_after is not null and notice_due_at <= now() then notice_due_at end) as since
    from unnest(array['', channel]) as followed (audience)
    cross join lateral (
        select at from events
        where (tenant, audience) = (webhooks.tenant, followed.audience)
            and position > coalesce((select position from events where id = webhooks.cursor), 0)
        order by position limit 1
    ) as next
) as waiting
where since is not null;


-- 9. SQL readers ------------------------------------------------------------------------------------------------------
-- A token with the scope sql is a Postgres login. The views run with the caller's rights, so the policies hold for them
-- too. The tables' owner, which is Factfold itself, is exempt.

-- Return the tenant of the login's token, unless that is revoked.
create function reader_tenant() returns text language sql stable security definer
return (select tenant from tokens where sql_role = session_user and revoked_at is null);

-- Return the private channel named by `set factfold.channel` if the login was granted it, or else ''.
create function reader_audience() returns text language sql stable security definer
return coalesce(
    (
        select channels.id from tokens join channels using (tenant)
        where sql_role = session_user and revoked_at is null and audience_of(channels.id, visibility) <> ''
            and channels.id = current_setting('factfold.channel', true)
            and (tokens.channels is null or channels.id = any(tokens.channels))
    ),
    ''
);

-- Return the login's private channels after `set factfold.all_audiences = on`, as `is_granted` takes them, or else none.
create function reader_grants() returns text[] language sql stable security definer
return case when nullif(current_setting('factfold.all_audiences', true), '')::boolean and reader_tenant() is not null
    then (select channels from tokens where sql_role = session_user) else '{}' end;

-- A login reads its own tenant's public rows, and those of its audience. Only these tables are granted to it.
alter table channels enable row level security;
create policy reading on channels for select
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience_of(id, visibility))
    or is_granted((select reader_grants()), audience_of(id, visibility))));

alter table people enable row level security;
create policy reading on people for select
using (tenant = (select reader_tenant()) and channel in (select id from channels)
    and (exists (select from slots where subject = people.id)
        or exists (select from claims where (tenant, speaker) = (people.tenant, people.id) and speaker <> subject offset 0)));

alter table turns enable row level security;
create policy reading on turns for select
using (tenant = (select reader_tenant()) and channel in (select id from channels));

alter table claims enable row level security;
create policy reading on claims for select
using (tenant = (select reader_tenant()) and (retired_at is null and (channel is null or channel in (select id from channels))));

alter table rulings enable row level security;
create policy reading on rulings for select
using (tenant = (select reader_tenant()) and channels <@ array(select id collate "default" from channels));

alter table slots enable row level security;
create policy reading on slots for select
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience)
    or is_granted((select reader_grants()), audience)));

alter table facts enable row level security;
create policy reading on facts for select
using (tenant = (select reader_tenant()) and may_see((select reader_audience()), audience));

alter table evidence enable row level security;
create policy reading on evidence for select
using (tenant = (select reader_tenant()) and may_see((select reader_audience()), audience));

alter table decisions enable row level security;
create policy reading on decisions for select
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience)
    or is_granted((select reader_grants()), audience)));

alter table summaries enable row level security;
create policy reading on summaries for select
using (tenant = (select reader_tenant()) and channel in (select id from channels) and review = 'approved');

alter table profiles enable row level security;
create policy reading on profiles for select
using (tenant = (select reader_tenant()) and may_see((select reader_audience()), audience));

-- These views are the stable interface for BI tools. They show the fold of the login's audience.
create schema memory_v1;

-- These are the turns that the login may read.
create view memory_v1.turns with (security_invoker) as
select turns.tenant, channel, turns.id, nullif(thread, '') as thread, author, author_name, role, ts, text
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where may_see((select reader_audience()), audience_of(channels.id, visibility));

-- This is every version of every fact, with its status and weight as of now.
create view memory_v1.fact_versions with (security_invoker) as
select
    fact.tenant, fact.id, fact.subject, name collate "default" as subject_name, fact.key, fact.value,
    case when standing = 'history' then 'past'
         when standing <> 'timeline' then standing
         when valid_from > now() then 'upcoming'
         when valid_to <= now() then 'past'
         else 'current' end as status,
    valid_from, valid_to, decayed(strength, confirmed_at, half_life_days, now()) as weight, confirmed_at
from reader_audience() as reader, facts_for(reader, null) as fact
left join name_for(fact.tenant, reader_audience(), fact.subject) on true;

-- These are the facts that hold now.
create view memory_v1.facts with (security_invoker) as
select tenant, id, subject, subject_name, key, value, valid_from, valid_to, weight, confirmed_at
from memory_v1.fact_versions where status = 'current';

-- These are the claims that support each fact, with who said them and where.
create view memory_v1.sources with (security_invoker) as
select evidence.tenant, fact_id, speaker, said_at, channel, turn_id, quote
from reader_audience() as reader, evidence_for(reader, null) as evidence
join claims on (claims.tenant, claims.id) = (evidence.tenant, evidence.claim_id);

-- This is the conflict log, with the value, speaker, turn and extractor of each side.
create view memory_v1.conflicts with (security_invoker) as
select
    decision.tenant, decision.id, decision.subject, decision.key,
    case when voided_at is null then outcome else 'void' end as outcome, rule,
    reason_for(reader, reason, holder, challenger) collate "default" as reason, open, decided_at,
    challenger.channel, challenger.value as challenger_value, challenger.speaker as challenger_speaker,
    challenger_weight, holder.value as holder_value, holder.speaker as holder_speaker, holder_weight,
    decision.audience, coalesce(
        name_of(decision.tenant, reader, decision.subject),
        case when starts_with(decision.subject, 'channel:') then channel_subject_name(decision.tenant, reader, decision.subject) end
    ) collate "default" as subject_name,
    challenger_claim, decision.extractor as challenger_extractor, challenger.turn_id as challenger_turn,
    name_of(decision.tenant, reader, challenger.speaker) collate "default" as challenger_speaker_name,
    claim_ends(challenger.op, challenger.valid_to, challenger.said_at) as challenger_ends,
    holder_claim, holder.extractor as holder_extractor, holder.turn_id as holder_turn,
    name_of(decision.tenant, reader, holder.speaker) collate "default" as holder_speaker_name,
    claim_ends(holder.op, holder.valid_to, holder.said_at) as holder_ends, holder.channel as holder_channel
from (
    select tenant, id, audience, subject, key, outcome, rule, reason, open, decided_at, voided_at, extractor,
        challenger_claim, challenger_weight, holder_claim, holder_weight, reader collate "C"
    from reader_audience() as reader, decisions_for(reader) as decision
    where (select reader_grants()) = '{}'
    union all
    select tenant, id, audience, subject, key, outcome, rule, reason, open, decided_at, voided_at, extractor,
        challenger_claim, challenger_weight, holder_claim, holder_weight, audience
    from reader_grants() as granted, decisions_among(granted) as decision
    where (select reader_grants()) is distinct from '{}'
) as decision
left join claims as challenger on (challenger.tenant, challenger.id) = (decision.tenant, challenger_claim)
left join claims as holder on (holder.tenant, holder.id) = (decision.tenant, holder_claim);

-- These are the claims in force.
create view memory_v1.claims with (security_invoker) as
select
    claims.tenant, claims.id, subject, key, value, op, target, relation, speaker,
    name_of(claims.tenant, audience, speaker) collate "default" as speaker_name, said_at, valid_from, valid_to, confidence,
    audience, channel, turn_id, quote, extractor, schema_version, recorded_at
from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, channel)
cross join audience_of(channels.id, visibility) as audience
where retired_at is null and (may_see((select reader_audience()), audience) or is_granted((select reader_grants()), audience));

-- These are the proposals that a check refused. Logins are not granted the tables of this view and the next, so both
-- run with their owner's rights, and test the tenant and every source themselves.
create view memory_v1.rejections with (security_barrier) as
select
    tenant, source_turns -> 0 ->> 'channel' as channel, turn_id, key, value, check_name, reason,
    (select extractor from windows where (tenant, id) = (rejections.tenant, window_id)) as extractor
from rejections
where (tenant = (select reader_tenant()) or not row_security_active('rejections'::regclass)) and source_turns <> '[]'
    and not exists (
        select from jsonb_array_elements(source_turns) as source
        join channels on (channels.tenant, channels.id) = (rejections.tenant, source ->> 'channel')
        where not (may_see((select reader_audience()), audience_of(channels.id, visibility))
            or is_granted((select reader_grants()), audience_of(channels.id, visibility)))
    );

-- These are the model calls. One that has lost its sources has no known audience, and is left out.
create view memory_v1.model_calls with (security_barrier) as
select
    tenant, source_turns -> 0 ->> 'channel' as channel, model, prompt_tokens, completion_tokens, seconds, error, recorded_at,
    prompt, reply, (
        select jsonb_agg(source - 'author' - 'thread') from jsonb_array_elements(source_turns) as source
    ) as sources
from traces
where (tenant = (select reader_tenant()) or not row_security_active('traces'::regclass)) and source_turns <> '[]'
    and not exists (
        select from jsonb_array_elements(source_turns) as source
        join channels on (channels.tenant, channels.id) = (traces.tenant, source ->> 'channel')
        where not (may_see((select reader_audience()), audience_of(channels.id, visibility))
            or is_granted((select reader_grants()), audience_of(channels.id, visibility)))
    );

-- This is the audit trail of analysts' changes, undone ones included.
create view memory_v1.rulings with (security_invoker) as
select tenant, decision_id, subject, key, value, action, pinned, actor, reason, ruled_at, undone_at, undone_by,
       undo_reason, rule, outcome, overturns, kind, fact_id, lesson_id, token, undo_token
from rulings where may_see((select reader_audience()), audience_among(tenant, channels));

-- This shows how often analysts have overturned each rule, for each key.
create view memory_v1.overturns with (security_invoker) as
select tenant collate "C", rule, key collate "C", rulings, overturned from overturn_counts(reader_audience());

-- These are the current episodes and the approved lessons.
create view memory_v1.summaries with (security_invoker) as
select
    summaries.tenant, summaries.id, kind, channel, title, text,
    array(select asked.text from still_open(reader_audience(), summaries, null, null) as asked order by place)
        as open_questions,
    importance, first_ts, last_ts,
    array(select source ->> 'id' from jsonb_array_elements(source_turns) as source where not source ? 'zone') collate "C"
        as turn_ids
from summaries join channels on (channels.tenant, channels.id) = (summaries.tenant, summaries.channel)
where kind <> 'answer' and retired_at is null and review = 'approved'
    and may_see((select reader_audience()), audience_of(channels.id, visibility));

-- These are the profiles, except those that cite a fact which has since ended.
create view memory_v1.profiles with (security_invoker) as
select tenant, subject, text, facts as fact_ids, written_at from profiles
where audience = (
    select max(audience) from slots
    where (tenant, subject) = (profiles.tenant, profiles.subject) and may_see((select reader_audience()), audience)
) and not exists (
    select from facts_for(profiles.audience, null) as fact
    where fact.tenant = profiles.tenant and id = any(profiles.facts) and valid_to <= now()
);


-- 10. Operations ------------------------------------------------------------------------------------------------------

-- This records when the workers last swept. They serve every tenant, so it is no tenant's data.
create table heartbeats (
    name text primary key,
    at   timestamptz not null
);

-- A row says that a background job, such as indexing, has failed for a tenant and has not succeeded since.
create table chore_failures (
    tenant       text collate "C" not null,
    chore        text collate "C" not null,
    reason       text not null,
    failing_from timestamptz not null default now(),
    primary key (tenant, chore)
);

-- A parallel build of an HNSW index needs more shared memory than a container has by default.
alter table vectors set (parallel_workers = 0);

-- These records came through Celery and could not be stored. Their sender gets no answer, so they wait for the operator.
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

-- This lists the migrations that have been applied. storage/migrate.py creates it.
create table factfold_migrations (
    name       text primary key,
    applied_at timestamptz not null default now()
);

-- The other tables have no policy, so a role that the server grants every new table to reads nothing from them.
alter table tenants enable row level security;
alter table tenant_defaults enable row level security;
alter table tokens enable row level security;
alter table merged_ids enable row level security;
alter table turn_revisions enable row level security;
alter table tombstones enable row level security;
alter table windows enable row level security;
alter table tenant_service enable row level security;
alter table providers enable row level security;
alter table traces enable row level security;
alter table rejections enable row level security;
alter table staged_extractions enable row level security;
alter table verdicts enable row level security;
alter table statements enable row level security;
alter table comparisons enable row level security;
alter table timelines enable row level security;
alter table consolidations enable row level security;
alter table passages enable row level security;
alter table unembedded enable row level security;
alter table vectors enable row level security;
alter table reads enable row level security;
alter table changes enable row level security;
alter table heartbeats enable row level security;
alter table chore_failures enable row level security;
alter table factfold_migrations enable row level security;
