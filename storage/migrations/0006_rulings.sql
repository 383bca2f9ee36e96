-- Nothing wrote to the first form of this table.
drop table rulings;

-- An undone ruling stays, as the audit trail.
create table rulings (
    id                bigint generated always as identity primary key,
    tenant            text collate "C" not null,
    subject           text collate "C" not null,
    given_subject     text collate "C",
    key               text collate "C" not null,
    action            text not null check (action in ('accept', 'reject', 'both', 'set')),
    value             text not null,
    ends              boolean not null,
    sources           text[] not null,
    since             timestamptz not null,
    pinned            boolean not null,
    holder_source     text,
    holder_value      text,
    decision_id       text collate "C" not null,
    challenger_claim  text collate "C",
    channels          text[] not null,  -- whoever may not read one of these may not know of it
    actor             text not null,
    reason            text not null,
    ruled_at          timestamptz not null default clock_timestamp(),
    undone_at         timestamptz,
    undone_by         text,
    undo_reason       text,
    -- The decision as it stood.
    rule              text not null,
    outcome           text not null,
    overturns         boolean not null,
    confidence        double precision not null,
    challenger_weight double precision not null,
    holder_strength   double precision,
    holder_age_days   double precision
);
create index rulings_by_subject on rulings (tenant, subject);
create index rulings_in_order on rulings (tenant, ruled_at);
create unique index one_ruling_at_a_time on rulings (tenant, decision_id, channels) where undone_at is null;

-- Worked out when read, so that a ruling follows its channel from private to public and back.
create function audience_among(owner text, among text[]) returns text language sql stable
return coalesce(
    (
        select id from channels where tenant = owner collate "C" and id = any(among) and visibility <> 'public'
        order by array_position(among, id collate "default") limit 1
    ),
    ''
);

alter table verdicts add column reason text;
alter table channels add column guild text;  -- Discord's server id, for links to messages

alter table decisions add column channel text collate "C";
update decisions set channel = claims.channel from claims
where (claims.tenant, claims.id) = (decisions.tenant, challenger_claim);

-- One for each filter of the log, so that a page is read and not sorted.
create index decisions_of_subject on decisions (tenant, subject, decided_at, id);
create index decisions_of_key on decisions (tenant, key, decided_at, id);
create index decisions_of_rule on decisions (tenant, rule, decided_at, id);
create index decisions_of_channel on decisions (tenant, channel, decided_at, id);
create index decisions_of_outcome on decisions
    (tenant, (case when voided_at is null then outcome else 'void' end), decided_at, id);
create index decisions_open on decisions (tenant, decided_at, id) where open;
create statistics decisions_outcomes on (case when voided_at is null then outcome else 'void' end) from decisions;

alter table rulings enable row level security;
create policy reading on rulings for select
using (tenant = (select reader_tenant()) and channels <@ array(select id collate "default" from channels));

create view memory_v1.rulings with (security_invoker) as
select tenant, decision_id, subject, key, value, action, pinned, actor, reason, ruled_at, undone_at, undone_by,
       undo_reason, rule, outcome, overturns
from rulings where audience_among(tenant, channels) in ('', (select reader_audience()));

create view memory_v1.overturns with (security_invoker) as
select tenant, rule, key, count(*) as rulings, count(*) filter (where overturns) as overturned
from memory_v1.rulings where undone_at is null group by tenant, rule, key;
