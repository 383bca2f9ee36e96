alter table rulings add column token text collate "C";

-- The table becomes the trail of every change that an analyst makes.
alter table rulings
    add column kind text not null default 'conflict' check (kind in ('conflict', 'fact', 'setting', 'lesson', 'verdict')),
    add column undo_token text collate "C",
    add column fact_id text collate "C",
    add column lesson_id text collate "C",
    add column one_claim text collate "C",
    add column other_claim text collate "C",
    add foreign key (tenant, one_claim) references claims on delete cascade,
    add foreign key (tenant, other_claim) references claims on delete cascade,
    drop constraint rulings_action_check,
    alter ends set default false,
    alter sources set default '{}',
    alter pinned set default false,
    alter subject drop not null,
    alter key drop not null,
    alter since drop not null,
    alter decision_id drop not null,
    alter rule drop not null,
    alter outcome drop not null,
    alter overturns drop not null,
    alter confidence drop not null,
    alter challenger_weight drop not null;
alter table rulings add foreign key (tenant, lesson_id) references summaries on delete cascade;
create index rulings_by_fact on rulings (tenant, fact_id) where fact_id is not null;
create index rulings_by_lesson on rulings (tenant, lesson_id) where lesson_id is not null;
create index rulings_by_one_claim on rulings (tenant, one_claim) where one_claim is not null;
create index rulings_by_other_claim on rulings (tenant, other_claim) where other_claim is not null;

create or replace function overturn_counts(audience text)
returns table (tenant text, rule text, key text, rulings bigint, overturned bigint) language sql stable
begin atomic
    select tenant, rule, key, count(*), count(*) filter (where overturns) from rulings
    where kind = 'conflict' and undone_at is null and may_see((select audience), audience_among(tenant, channels))
    group by tenant, rule, key;
end;

create or replace view memory_v1.rulings with (security_invoker) as
select tenant, decision_id, subject, key, value, action, pinned, actor, reason, ruled_at, undone_at, undone_by,
       undo_reason, rule, outcome, overturns, kind, fact_id, lesson_id, token, undo_token
from rulings where may_see((select reader_audience()), audience_among(tenant, channels));

-- Split a name into the words that it is found by, in lower case and without accents.
create function name_words(name text) returns text[] language sql immutable parallel safe
return array_remove(regexp_split_to_array(translate(
    replace(lower(regexp_replace(normalize(name, nfkd), '[\u0300-\u036f]', '', 'g')), 'ß', 'ss'), 'øØłŁđĐı', 'oollddi'
), '[\s!-/:-@\[-`{-~’]+'), '');
create index people_by_word on people using gin (tenant, array_to_tsvector(name_words(name))) with (fastupdate = off);
create index people_by_name on people (tenant, lower(name), id);

create index verdicts_joining_keys on verdicts (tenant, subject) where slot = '' and same;
create index slots_by_name on slots (tenant, slot, subject);
create index facts_in_order on facts (tenant, subject, slot, coalesce(valid_from, confirmed_at), id);
