alter table windows add column extractor text collate "C";
alter table decisions add column extractor text collate "C";

update decisions set extractor = claims.extractor from claims
where (claims.tenant, claims.id) = (decisions.tenant, challenger_claim) and claims.extractor is not null;

update windows set extractor = latest.extractor
from (
    select distinct on (window_id) window_id, extractor
    from claims join turns on (turns.tenant, turns.channel, turns.id) = (claims.tenant, claims.channel, turn_id)
    where extractor is not null and relation is null and retired_at is null
    order by window_id, recorded_at desc
) as latest
where windows.id = latest.window_id and state = 'done';

-- A window without claims has only its trace, which names the model. A hosted extractor's name adds its prompt to that.
with named as (
    select tenant, extractor, min(recorded_at) as first_used from claims
    where extractor is not null and relation is null group by tenant, extractor
), calls as (
    select distinct on (window_id) traces.tenant, window_id, model, recorded_at
    from traces join windows on windows.id = window_id
    where state = 'done' and extractor is null and traces.error is null and recorded_at <= done_at
    order by window_id, traces.id desc
)
update windows set extractor = coalesce((
    select extractor from named where tenant = calls.tenant and starts_with(extractor, model || '/')
    order by first_used > recorded_at, abs(extract(epoch from first_used - recorded_at)) limit 1
), model)
from calls where windows.id = window_id;

drop index decisions_in_order;

create function is_granted(granted text[], audience text) returns boolean language sql immutable parallel safe
return audience = '' or granted is null or audience collate "C" = any(granted);

create index decisions_in_order on decisions (tenant, decided_at, id)
include (audience, channel, hidden, voided_at, key, rule, outcome, extractor);
create index decisions_of_extractor on decisions (tenant, (coalesce(extractor, 'none')), decided_at, id);
create statistics decisions_extractors on (coalesce(extractor, 'none')) from decisions;
create index claims_by_speaker on claims (tenant, speaker) where speaker <> subject;

create function copy_extractor() returns trigger language plpgsql set enable_seqscan = off as $$
begin
    new.extractor := (select extractor from claims where (tenant, id) = ((select new.tenant), new.challenger_claim));
    return new;
end $$;
create trigger copy_extractor before insert on decisions for each row execute function copy_extractor();

create function follow_extractor() returns trigger language plpgsql as $$
begin
    update decisions set extractor = new.extractor where (tenant, challenger_claim) = (new.tenant, new.id);
    return null;
end $$;
create trigger follow_extractor after update of extractor on claims
for each row when (old.extractor is distinct from new.extractor) execute function follow_extractor();

create function channel_subject_name(owner text, reader text, subject text) returns text language sql stable
return (
    select '#' || name from channels
    where (tenant, id) = (owner collate "C", substr(subject, length('channel:') + 1) collate "C")
        and may_see(reader, audience_of(id, visibility))
);

-- Its `*` was expanded when it was made.
create or replace function decisions_for(reader text) returns setof decisions language sql stable
begin atomic
    select * from decisions as decision
    where may_see(reader, audience) and not hidden and (reader = '' or audience <> '' and voided_at is null or not exists (
        select from decisions where (tenant, id) = (decision.tenant, decision.id)
            and audience = case when decision.audience = '' then reader else '' end
            and (audience = '' or voided_at is null)
        offset 0
    ));
end;

create function decisions_among(granted text[]) returns setof decisions language sql stable
begin atomic
    select * from decisions as decision
    where is_granted(granted, audience) and not hidden and (audience = '' and voided_at is null or audience = channel or not exists (
        select from decisions where (tenant, id) = (decision.tenant, decision.id) and is_granted(granted, audience) and not hidden
            and (voided_at is not null, audience) < (decision.voided_at is not null, decision.audience)
        offset 0
    ));
end;

create function reader_grants() returns text[] language sql stable security definer
return case when nullif(current_setting('factfold.all_audiences', true), '')::boolean and reader_tenant() is not null
    then (select channels from tokens where sql_role = session_user) else '{}' end;

alter policy reading on channels
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience_of(id, visibility))
    or is_granted((select reader_grants()), audience_of(id, visibility))));

alter policy reading on people
using (tenant = (select reader_tenant()) and channel in (select id from channels)
    and (exists (select from slots where subject = people.id)
        or exists (select from claims where (tenant, speaker) = (people.tenant, people.id) and speaker <> subject offset 0)));

alter policy reading on slots
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience)
    or is_granted((select reader_grants()), audience)));

alter policy reading on decisions
using (tenant = (select reader_tenant()) and (may_see((select reader_audience()), audience)
    or is_granted((select reader_grants()), audience)));

create or replace view memory_v1.conflicts with (security_invoker) as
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

create view memory_v1.claims with (security_invoker) as
select
    claims.tenant, claims.id, subject, key, value, op, target, relation, speaker,
    name_of(claims.tenant, audience, speaker) collate "default" as speaker_name, said_at, valid_from, valid_to, confidence,
    audience, channel, turn_id, quote, extractor, schema_version, recorded_at
from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, channel)
cross join audience_of(channels.id, visibility) as audience
where retired_at is null and (may_see((select reader_audience()), audience) or is_granted((select reader_grants()), audience));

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

do $$ begin
    if exists (select from tokens where sql_role is not null) and to_regrole('factfold_reader') is not null then
        grant select on all tables in schema memory_v1 to factfold_reader;
    end if;
end $$;
