-- name: channels_called
select id, case when visibility <> 'public' then id else '' end as audience
from channels where tenant = %(tenant)s and (id = %(id)s or lower(name) = lower(%(name)s)) order by id;

-- name: subjects_called
select called.id, coalesce(person, called.id) as subject
from (
    select id from people where tenant = %(tenant)s and (id = %(id)s or lower(name) = lower(%(name)s))
    union
    (select subject from slots where (tenant, subject) = (%(tenant)s, %(id)s) and audience in ('', %(audience)s) limit 1)
) as called
left join merged_ids on (merged_ids.tenant, merged_ids.id) = (%(tenant)s, called.id);

-- name: turns
select turns.id, channel, author, ts, text, author_name, role, nullif(thread, '') as thread, reply_to, edited_ts,
       channels.name as channel_name
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where turns.tenant = %(tenant)s
    and (channels.visibility = 'public' or channels.id = %(audience)s)
    and (%(channel)s::text is null or channels.id = %(channel)s)
    and (%(id)s::text is null or turns.id = %(id)s)
order by ts, channel, length(turns.id), turns.id;

-- name: facts
with known as not materialized (
    select * from facts
    where tenant = %(tenant)s and case
        when %(known_at)s::timestamptz is null then recorded_to is null
        else tstzrange(recorded_from, recorded_to) @> %(known_at)s::timestamptz end
)
select
    fact.id, fact.subject, fact.key, fact.value, fact.standing, fact.valid_from, fact.valid_to, fact.strength,
    (
        select coalesce(jsonb_agg(jsonb_build_object('channel', channel, 'id', turn) order by said_at, place), '[]')
        from (
            select source.channel, source.turn, min(claims.said_at) as said_at, min(source.place) as place
            from evidence
            join claims on (claims.tenant, claims.id) = (evidence.tenant, evidence.claim_id)
            cross join unnest(
                array[claims.channel, claims.context_channel], array[claims.turn_id, claims.context_turn_id]
            ) with ordinality as source (channel, turn, place)
            where (evidence.tenant, evidence.subject, evidence.slot, evidence.audience, evidence.fact_id)
                    = (fact.tenant, fact.subject, fact.slot, fact.audience, fact.id)
                and source.turn is not null and case
                    when %(known_at)s::timestamptz is null then evidence.recorded_to is null
                    else tstzrange(evidence.recorded_from, evidence.recorded_to) @> %(known_at)s::timestamptz end
            group by source.channel, source.turn
            order by source.channel, source.turn
        ) as sources
    ) as sources,
    people.name as subject_name, fact.slot, fact.confirmed_at, fact.half_life_days,
    is_dormant(
        fact.strength, fact.confirmed_at, fact.half_life_days, fact.recorded_from, (select slept_at(%(tenant)s, %(known_at)s))
    ) as dormant
from known as fact
left join people on (people.tenant, people.id) = (fact.tenant, fact.subject)
where (%(subjects)s::text[] is null or fact.subject = any(%(subjects)s))
    and (%(key)s::text is null or fact.key = %(key)s)
    and (%(ids)s::text[] is null or fact.id = any(%(ids)s))
    and (%(history)s or fact.standing = 'timeline' and tstzrange(fact.valid_from, fact.valid_to)
        && tstzrange(%(at)s, case when not %(upcoming)s then %(at)s::timestamptz end, '[]'))
    and (fact.audience = %(audience)s or (fact.audience = '' and not exists (
        select from known as overlay
        where (overlay.subject, overlay.slot, overlay.audience) = (fact.subject, fact.slot, %(audience)s)
    )))
order by fact.subject, fact.slot, fact.valid_from nulls first, fact.confirmed_at, fact.id;

-- name: facts_starting_with
select distinct id from facts
where tenant = %(tenant)s and starts_with(id, %(prefix)s) and audience in ('', %(audience)s) and recorded_to is null
limit 10;

-- name: conflicts
select
    decision.id, decision.subject, decision.key,
    case when decision.voided_at is null then decision.outcome else 'void' end as outcome,
    decision.rule, decision.reason, decision.open, decision.decided_at, people.name as subject_name,
    holder.value as holder_value, holder.speaker as holder_speaker, holder.said_at as holder_said_at,
    holder.quote as holder_quote, round(decision.holder_weight::numeric, 6)::float as holder_weight,
    challenger.value as challenger_value, challenger.speaker as challenger_speaker, challenger.quote as challenger_quote,
    round(decision.challenger_weight::numeric, 6)::float as challenger_weight
from decisions as decision
join claims as challenger on (challenger.tenant, challenger.id) = (decision.tenant, decision.challenger_claim)
left join claims as holder on (holder.tenant, holder.id) = (decision.tenant, decision.holder_claim)
left join people on (people.tenant, people.id) = (decision.tenant, decision.subject)
where decision.tenant = %(tenant)s
    and (%(subject)s::text is null or decision.subject = %(subject)s)
    and (decision.open or not %(only_open)s)
    and (%(claims)s::text[] is null or decision.challenger_claim = any(%(claims)s) or decision.holder_claim = any(%(claims)s))
    and (decision.audience = %(audience)s or (decision.audience = '' and not exists (
        select from slots
        where (tenant, subject, slot, audience) = (decision.tenant, decision.subject, decision.slot, %(audience)s)
    )))
order by decision.decided_at, decision.subject, decision.key, decision.outcome <> 'unmatched', decision.id;

-- name: claims
-- Those that support a fact, or those of a turn.
select claims.id, claims.subject, claims.key, claims.value, claims.op, claims.target, claims.speaker,
       people.name as speaker_name, claims.said_at, claims.valid_from, claims.valid_to, claims.confidence, claims.quote,
       claims.channel, channels.name as channel_name, claims.turn_id as turn, claims.extractor, claims.schema_version,
       claims.entailment, claims.recorded_at, support.fact_id as fact
from claims
left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
left join people on (people.tenant, people.id) = (claims.tenant, claims.speaker)
left join lateral (
    select fact_id from evidence
    where (tenant, claim_id) = (claims.tenant, claims.id) and audience in ('', %(audience)s) and recorded_to is null
    order by audience desc
    limit 1
) as support on true
where claims.tenant = %(tenant)s and claims.retired_at is null
    and (claims.channel is null or channels.visibility = 'public' or channels.id = %(audience)s)
    and (%(turn)s::text is null or (claims.channel, claims.turn_id) = (%(channel)s, %(turn)s))
    and (%(fact)s::text is null or support.fact_id = %(fact)s
         and claims.subject = (select subject from facts where (tenant, id) = (%(tenant)s, %(fact)s) limit 1))
order by claims.said_at, claims.position, claims.id;

-- name: window_of_turn
select windows.id, state, closed_by, windows.turns, attempts, error
from turns join windows on (windows.tenant, windows.id) = (turns.tenant, turns.window_id)
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, %(channel)s, %(turn)s);

-- name: rejections
select key, value, check_name as check, reason
from turns join rejections using (tenant, window_id)
where (turns.tenant, turns.channel, turns.id) = (%(tenant)s, %(channel)s, %(turn)s) and rejections.turn_id = turns.id;

-- name: revisions
select written_at, text from turn_revisions where (tenant, channel, id) = (%(tenant)s, %(channel)s, %(turn)s)
order by written_at;

-- name: traces
select model, prompt, reply, prompt_tokens, completion_tokens, seconds, error, recorded_at
from traces where tenant = %(tenant)s and shown @> array[turn_digest(%(channel)s, %(turn)s)]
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

-- name: parked_turns
select turns.channel, turns.id, windows.error
from windows join turns on (turns.tenant, turns.window_id) = (windows.tenant, windows.id)
where windows.tenant = %(tenant)s and windows.state = 'parked'
order by turns.ts, turns.id
limit %(limit)s;
