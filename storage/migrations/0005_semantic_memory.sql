create extension if not exists btree_gin;

alter table tenants
    add column timezone text not null default 'UTC',
    add column created_at timestamptz not null default now(),
    add column vector_space text;  -- the model that made all of the tenant's vectors

-- Consolidation

create table consolidations (
    tenant      text collate "C" not null,
    started_at  timestamptz not null default clock_timestamp(),
    lease_until timestamptz,
    slept_at    timestamptz,  -- what had decayed by then is dormant
    finished_at timestamptz,
    report      jsonb,
    primary key (tenant, started_at)
);
create unique index one_consolidation_at_a_time on consolidations (tenant) where finished_at is null;

create function slept_at(owner text, known_at timestamptz) returns timestamptz language sql stable
return (
    select slept_at from consolidations
    where tenant = owner collate "C" and slept_at <= coalesce(known_at, 'infinity')
    order by started_at desc limit 1
);

create function is_dormant(
    strength float, confirmed_at timestamptz, half_life_days float, recorded_at timestamptz, slept_at timestamptz
) returns boolean language sql immutable parallel safe
return coalesce(recorded_at <= slept_at and decayed(strength, confirmed_at, half_life_days, slept_at) < 0.05, false);

-- Episodes and lessons.
create table summaries (
    tenant         text collate "C" not null,
    id             text collate "C" not null,
    kind           text not null check (kind in ('episode', 'lesson')),
    channel        text collate "C" not null,
    title          text not null,
    text           text not null,
    open_questions text[] not null default '{}',
    importance     double precision not null check (importance between 0 and 1),
    first_ts       timestamptz not null,
    last_ts        timestamptz not null,
    written_by     text not null,
    review         text not null check (review in ('waiting', 'approved', 'rejected')),
    reviewed_by    text,
    review_reason  text,
    reviewed_at    timestamptz,
    recorded_at    timestamptz not null default clock_timestamp(),
    retired_at     timestamptz,  -- its conversation grew, and was summarized again
    primary key (tenant, id)
);
create index summaries_in_order on summaries (tenant, kind, last_ts);

-- No reference to turns: a summary outlives their expiry, and must still be found when one of them is deleted.
create table summary_sources (
    tenant     text collate "C" not null,
    summary_id text collate "C" not null,
    place      integer not null,
    channel    text collate "C" not null,
    turn_id    text collate "C" not null,
    author     text collate "C" not null,
    primary key (tenant, summary_id, place),
    foreign key (tenant, summary_id) references summaries on delete cascade
);
create index summary_sources_by_turn on summary_sources (tenant, channel, turn_id);

alter table windows
    add column episode_id text collate "C",
    add column summarized boolean not null default false,
    add column summary_attempts integer not null default 0,
    add column indexed boolean not null default false;
create index windows_to_summarize on windows (tenant, channel, thread, first_ts) where not summarized;
create index windows_to_index on windows (tenant, id) where not indexed;
create index windows_by_episode on windows (tenant, episode_id) where episode_id is not null;

create table profiles (
    tenant     text collate "C" not null,
    subject    text collate "C" not null,
    audience   text collate "C" not null,
    text       text not null,
    facts      text[] not null,
    due_at     timestamptz,  -- when it may next differ
    written_at timestamptz not null default now(),
    primary key (tenant, subject, audience)
);

-- The change feed. It names buckets of subjects, so that it holds nothing of a person who is erased.

create function subject_bucket(subject text) returns integer language sql immutable parallel safe
return ('x' || left(md5(subject), 3))::bit(12)::integer;

create index slots_by_bucket on slots (tenant, subject_bucket(subject));

create table changes (
    tenant   text collate "C" not null,
    bucket   integer not null,
    audience text collate "C" not null,
    xid      xid8 not null default pg_current_xact_id(),
    primary key (tenant, bucket, audience)
);
insert into changes (tenant, bucket, audience) select distinct tenant, subject_bucket(subject), audience from slots;

-- For the folds that a commit has saved. A profile goes at once if a fact in it no longer holds.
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

-- Search

drop table embeddings;

create function passage_id(kind text, channel text, ref text) returns bigint language sql stable parallel safe
return ('x' || encode(substr(turn_digest(kind || ':' || channel, ref), 1, 8), 'hex'))::bit(64)::bigint;

-- English stems without accents. Scripts that have no spaces are searched by the character.
create function search_words(text) returns tsvector language sql immutable parallel safe
return strip(to_tsvector('english', case when octet_length($1) = length($1) then $1 else regexp_replace(
    normalize(regexp_replace(normalize($1, nfkd), '[\u0300-\u036f]', '', 'g'), nfc), '([\u3040-\u30ff\u3400-\u9fff])', ' \1 ', 'g'
) end));

-- One for each thing that can be found. Whether it may be shown is asked of the thing itself, at the time.
create table passages (
    tenant     text collate "C" not null,
    id         bigint not null,
    kind       text not null check (kind in ('fact', 'episode', 'lesson', 'turn')),
    ref        text collate "C" not null,
    channel    text collate "C",
    thread     text collate "C",
    people     text[] not null,
    at         timestamptz not null,
    text       text not null,
    words      tsvector not null,
    known_from timestamptz not null,
    primary key (tenant, id)
);
create index passages_by_word on passages using gin (words, people, tenant);
-- The condition keeps it from look-ups by id, for which the planner picks it while the table is nearly empty.
create index passages_by_time on passages (tenant, kind, at) where kind <> '';
create index passages_in_order on passages (tenant, channel, thread, at) where kind = 'turn';

create table vectors (
    tenant    text collate "C" not null,
    id        bigint not null,
    embedding halfvec not null,
    primary key (tenant, id)
);

create table unembedded (
    tenant    text collate "C" not null,
    id        bigint not null,
    queued_at timestamptz not null default now(),
    primary key (tenant, id)
);
create index unembedded_by_age on unembedded (tenant, queued_at);

-- Triggers, so that no way of removing something can leave it findable.

create function queue_passages() returns trigger language plpgsql as $$
begin
    insert into unembedded (tenant, id) select tenant, id from added on conflict do nothing;
    return null;
end $$;
create trigger queue_added after insert on passages referencing new table as added
for each statement execute function queue_passages();

create function drop_passage(owner text, passage bigint) returns void language plpgsql as $$
begin
    delete from passages where (tenant, id) = (owner, passage);
    if found then
        delete from vectors where (tenant, id) = (owner, passage);
        delete from unembedded where (tenant, id) = (owner, passage);
    end if;
end $$;

create view fact_passages as
select facts.tenant, passage_id('fact', '', first_claim) as id, 'fact' as kind, facts.id as ref, claims.channel,
       null as thread, array[facts.subject] as people, claims.said_at as at, worded.text,
       search_words(worded.text) as words, claims.recorded_at as known_from
from facts
join claims on (claims.tenant, claims.id) = (facts.tenant, first_claim)
left join people on (people.tenant, people.id) = (facts.tenant, facts.subject)
cross join left(
    coalesce(people.name, facts.subject) || ' ' || replace(facts.key, '_', ' ') || ': ' || facts.value, 2000
) as worded (text)
where recorded_to is null;

insert into passages select * from fact_passages on conflict do nothing;

create function index_facts() returns trigger language plpgsql as $$
begin
    insert into passages
    select found.* from added
    cross join lateral (select * from fact_passages where (tenant, ref) = (added.tenant, added.id) limit 1) as found
    where not exists (select from passages where (tenant, id) = (added.tenant, passage_id('fact', '', added.first_claim)) offset 0)
    on conflict do nothing;
    return null;
end $$;
create trigger index_added after insert on facts referencing new table as added
for each statement execute function index_facts();

create function unindex_claim() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id('fact', '', old.id));
    return null;
end $$;
create trigger unindex_deleted after delete on claims for each row execute function unindex_claim();
create trigger unindex_moved after update of subject on claims
for each row when (old.subject <> new.subject) execute function unindex_claim();

create function unindex_turn() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id('turn', old.channel, old.id));
    return null;
end $$;
create trigger unindex_deleted after delete on turns for each row execute function unindex_turn();
create trigger unindex_edited after update of text on turns
for each row when (old.text <> new.text) execute function unindex_turn();

create function unindex_summary() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id(old.kind, '', old.id));
    update windows set summarized = false, episode_id = null where (tenant, episode_id) = (old.tenant, old.id);
    return null;
end $$;
create trigger unindex_deleted after delete on summaries for each row execute function unindex_summary();

-- For readers of SQL

alter table summaries enable row level security;
create policy reading on summaries for select
using (tenant = (select reader_tenant()) and channel in (select id from channels) and review = 'approved');

alter table summary_sources enable row level security;
create policy reading on summary_sources for select
using (tenant = (select reader_tenant()) and channel in (select id from channels));

alter table profiles enable row level security;
create policy reading on profiles for select
using (tenant = (select reader_tenant()) and audience in ('', (select reader_audience())));

create view memory_v1.summaries with (security_invoker) as
select
    summaries.tenant, summaries.id, kind, channel, title, text, open_questions, importance, first_ts, last_ts,
    array(
        select turn_id from summary_sources where (tenant, summary_id) = (summaries.tenant, summaries.id) order by place
    ) as turn_ids
from summaries join channels on (channels.tenant, channels.id) = (summaries.tenant, summaries.channel)
where retired_at is null and review = 'approved' and (visibility = 'public' or channels.id = (select reader_audience()));

create view memory_v1.profiles with (security_invoker) as
select tenant, subject, text, facts as fact_ids, written_at from profiles
where audience = (
    select max(audience) from slots
    where (tenant, subject) = (profiles.tenant, profiles.subject) and audience in ('', (select reader_audience()))
) and not exists (
    select from facts
    where facts.tenant = profiles.tenant and id = any(profiles.facts) and facts.audience in ('', profiles.audience)
        and recorded_to is null and valid_to <= now()
);
