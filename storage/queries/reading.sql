-- name: channels_called
select id, audience_of(id, visibility) as audience, is_granted(%(granted)s, audience_of(id, visibility))
from channels where tenant = %(tenant)s and (id = %(id)s or lower(name) = lower(%(name)s)) order by id;

-- name: channel_labels
select id, case when visibility = 'dm' then 'a direct message' else '#' || coalesce(name, id) end as label from channels
where tenant = %(tenant)s and id = any(%(ids)s) and may_see(%(audience)s, audience_of(id, visibility));

-- name: subjects_called
select called.id, coalesce(person, called.id) as subject
from (
    select people.id from people join channels on (channels.tenant, channels.id) = (people.tenant, channel)
    where people.tenant = %(tenant)s and (people.id = %(id)s or lower(people.name) = lower(%(name)s))
        and (may_see(%(audience)s, audience_of(channel, visibility)) or is_granted(%(granted)s, audience_of(channel, visibility)))
    union
    (select subject from slots where (tenant, subject) = (%(tenant)s, %(id)s)
        and (may_see(%(audience)s, audience) or is_granted(%(granted)s, audience)) limit 1)
) as called
left join merged_ids on (merged_ids.tenant, merged_ids.id) = (%(tenant)s, called.id);

-- name: turns
select turns.id, channel, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, edited_ts, used,
       channels.name as channel_name, channels.guild
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where turns.tenant = %(tenant)s
    and may_see(%(audience)s, audience_of(channels.id, visibility))
    and (%(channel)s::text is null or channels.id = %(channel)s)
    and (%(id)s::text is null or turns.id = %(id)s)
    and (%(thread)s::text is null or %(thread)s in (turns.thread, turns.id))
    and ts between coalesce(%(since)s, '-infinity'::timestamptz) and coalesce(%(until)s, 'infinity'::timestamptz)
    and (%(after_0)s::timestamptz is null
        or (ts, channel, length(turns.id), turns.id) > (%(after_0)s, %(after_1)s, %(after_2)s, %(after_3)s))
order by ts, channel, length(turns.id), turns.id
limit %(limit)s;

-- name: facts
select
    fact.id, fact.subject, fact.key, fact.value, fact.standing, fact.valid_from, fact.valid_to, fact.strength,
    (
        select coalesce(jsonb_agg(jsonb_build_object('channel', channel, 'id', turn) order by said_at, place), '[]')
        from (
            select (source ->> 'channel') collate "C" as channel, (source ->> 'id') collate "C" as turn,
                   min(claims.said_at) as said_at, min(place) as place
            from evidence_for(%(audience)s, %(known_at)s) as evidence
            join claims on (claims.tenant, claims.id) = (evidence.tenant, evidence.claim_id)
            cross join jsonb_array_elements(source_turns) with ordinality as listed (source, place)
            where (evidence.tenant, evidence.subject, evidence.slot, evidence.fact_id)
                    = (fact.tenant, fact.subject, fact.slot, fact.id)
                and source ? 'id' and not source ?| '{target,zone}'
            group by 1, 2
            order by 1, 2
        ) as sources
    ) as sources,
    name as subject_name, fact.slot, fact.confirmed_at, fact.half_life_days,
    is_dormant(
        fact.strength, fact.confirmed_at, fact.half_life_days, fact.recorded_from, (select slept_at(%(tenant)s, %(known_at)s))
    ) as dormant
from facts_for(%(audience)s, %(known_at)s) as fact
left join name_for(fact.tenant, %(audience)s, fact.subject) on true
where fact.tenant = %(tenant)s
    and (%(subjects)s::text[] is null or fact.subject = any(%(subjects)s))
    and (%(key)s::text is null or fact.key = %(key)s)
    and (%(ids)s::text[] is null or fact.id = any(%(ids)s))
    and (%(holding)s::text[] = '{}' or octet_length(fact.value) > length(fact.value)
        or not exists (select from unnest(%(holding)s::text[]) as part where strpos(lower(fact.value collate "C"), part) = 0))
    and (%(history)s or fact.standing = 'timeline' and tstzrange(fact.valid_from, fact.valid_to)
        && tstzrange(%(at)s, case when not %(upcoming)s then %(at)s::timestamptz end, '[]'))
    and (%(after_0)s::text is null or fact.subject >= %(after_0)s
        and (fact.subject, fact.slot, coalesce(fact.valid_from, '0001-01-01Z'), fact.confirmed_at, fact.id)
            > (%(after_0)s, %(after_1)s, %(after_2)s, %(after_3)s, %(after_4)s))
order by fact.subject, fact.slot, fact.valid_from nulls first, fact.confirmed_at, fact.id
limit %(limit)s;

-- name: facts_starting_with
select id from facts_for(%(audience)s, null) where tenant = %(tenant)s and starts_with(id, %(prefix)s) limit 10;

-- name: claims
-- The claims that support a fact, or that came from a turn.
select claims.id, claims.subject, claims.key, claims.value, claims.op, claims.relation, claims.target, claims.speaker,
       name_of(claims.tenant, %(audience)s, claims.speaker) as speaker_name,
       name_of(claims.tenant, %(audience)s, claims.subject) as subject_name,
       claims.said_at, claims.valid_from, claims.valid_to, claims.confidence, claims.quote,
       claims.channel, channels.name as channel_name, claims.turn_id as turn, claims.extractor, claims.schema_version,
       claims.entailment, claims.token, claims.secondhand, claims.recorded_at, support.fact_id as fact
from claims
left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
left join lateral (
    select fact_id from evidence_for(%(audience)s, null) where (tenant, claim_id) = (claims.tenant, claims.id) limit 1
) as support on true
where claims.tenant = %(tenant)s and claims.retired_at is null
    and may_see(%(audience)s, audience_of(channels.id, visibility))
    and (%(turn)s::text is null or (claims.channel, claims.turn_id) = (%(channel)s, %(turn)s))
    and (%(fact)s::text is null or support.fact_id = %(fact)s
         and claims.subject = (select subject from facts_for(%(audience)s, null) where (tenant, id) = (%(tenant)s, %(fact)s)))
order by claims.said_at, claims.position, claims.id;

-- name: window_of_turn
select windows.id, state, closed_by, windows.turns, attempts, error
from turns join windows on (windows.tenant, windows.id) = (turns.tenant, turns.window_id)
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, %(channel)s, %(turn)s);

-- name: rejections
-- One that cited no turn of its window may have been meant for any of them.
select key, value, check_name as check, reason
from turns join rejections using (tenant, window_id)
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, %(channel)s, %(turn)s)
    and coalesce(rejections.turn_id, turns.id) = turns.id;

-- name: revisions
select written_at, text from turn_revisions where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(turn)s)
order by written_at;

-- name: traces
select window_ids as windows, model, prompt, reply, prompt_tokens, completion_tokens, seconds, error, recorded_at
from traces
where of_tenant(tenant, source_turns)
    @> of_tenant(%(tenant)s, jsonb_build_array(jsonb_build_object('channel', %(channel)s::text, 'id', %(turn)s::text)))
    and not exists (
        select from jsonb_array_elements(source_turns) as source
        join channels on (channels.tenant, channels.id) = (traces.tenant, source ->> 'channel')
        where not may_see(%(audience)s, audience_of(channels.id, visibility))
    )
order by id;

-- name: totals
select
    (select count(*) from turns where tenant = %(tenant)s) as turns,
    (select count(*) from claims where tenant = %(tenant)s and retired_at is null) as claims,
    (select count(distinct id) from facts where tenant = %(tenant)s and recorded_to is null) as facts,
    (select count(distinct id) from decisions where tenant = %(tenant)s and voided_at is null) as conflicts,
    (select count(distinct id) from decisions where tenant = %(tenant)s and open) as open_conflicts,
    count(*) as model_calls,
    coalesce(sum(prompt_tokens), 0) as prompt_tokens,
    coalesce(sum(completion_tokens), 0) as completion_tokens
from traces where tenant = %(tenant)s;

-- name: turns_in_other_languages
select count(*) from rejections where tenant = any(%(tenants)s) and check_name = 'language';

-- name: parked_turns
select turns.channel, turns.id, windows.error
from windows join turns on (turns.tenant, turns.window_id) = (windows.tenant, windows.id)
where windows.tenant = %(tenant)s and windows.state = 'parked'
order by turns.ts, turns.id
limit %(limit)s;

-- name: private_channels
select id, name from channels
where tenant = %(tenant)s and audience_of(id, visibility) <> '' and (%(granted)s::text[] is null or id = any(%(granted)s))
order by name, id limit 500;

-- name: turns_of_window
select channel, id, author, author_name, role, ts, text from turns where tenant = %(tenant)s and window_id = %(window)s
order by ts, length(id), id;

-- name: comparisons
select claims.id as claim, claims.subject, key, value, comparisons.relation, comparisons.confidence, decided_by
from comparisons join claims on (claims.tenant, claims.id) = (comparisons.tenant, claim_id)
left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
where (comparisons.tenant, comparisons.channel, comparisons.turn_id) = (%(tenant)s, %(channel)s, %(turn)s)
    and may_see(%(audience)s, audience_of(channels.id, visibility))
order by said_at, claims.id;
