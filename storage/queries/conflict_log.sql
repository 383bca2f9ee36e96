-- name: of_one_audience
decisions_for(%(audience)s)

-- name: of_all_audiences
decisions_among(%(granted)s)

-- name: fitting
-- A fragment: the entries of a log that fit the filter.
{log} as decision
where tenant = %(tenant)s
    and (%(id)s::text is null or id = %(id)s)
    and (%(subject)s::text is null or subject = %(subject)s)
    and (%(key)s::text is null or key = %(key)s)
    and (%(outcome)s::text is null or case when voided_at is null then outcome else 'void' end = %(outcome)s)
    and (%(rule)s::text is null or rule = %(rule)s)
    and (%(extractor)s::text is null or coalesce(extractor, 'none') = %(extractor)s)
    and (%(said_in)s::text is null or channel = %(said_in)s)
    and (%(since)s::timestamptz is null or decided_at >= %(since)s)
    and (%(until)s::timestamptz is null or decided_at <= %(until)s)
    and (%(before_id)s::text is null or (decided_at, id) < (%(before_at)s, %(before_id)s))
    and (%(after_0)s::timestamptz is null or decided_at >= %(after_0)s
        and ({oldest_first}) > (%(after_0)s, %(after_1)s, %(after_2)s, %(after_3)s, %(after_4)s))
    and (open or not %(only_open)s)
    and (voided_at is null or not %(without_void)s)
    and (%(claims)s::text[] is null or challenger_claim = any(%(claims)s) or holder_claim = any(%(claims)s))

-- name: entries
select
    decision.id, decision.subject, decision.key,
    case when decision.voided_at is null then decision.outcome else 'void' end as outcome,
    decision.rule, reason_for({reader}, decision.reason, holder, challenger) as reason, decision.reason as grounds,
    decision.open, decision.decided_at, coalesce(
        subject_called.name,
        case when starts_with(decision.subject, 'channel:') then channel_subject_name(decision.tenant, {reader}, decision.subject) end
    ) as subject_name,
    decision.audience,
    {holder}, round(decision.holder_weight::numeric, 6)::float as holder_weight,
    {challenger}, round(decision.challenger_weight::numeric, 6)::float as challenger_weight
from (select * from {fitting} order by {order} limit %(limit)s) as decision
join claims as challenger on (challenger.tenant, challenger.id) = (decision.tenant, decision.challenger_claim)
left join claims as holder on (holder.tenant, holder.id) = (decision.tenant, decision.holder_claim)
left join name_for(decision.tenant, {reader}, decision.subject) as subject_called on true
left join name_for(decision.tenant, {reader}, challenger.speaker) as challenger_called on true
left join name_for(decision.tenant, {reader}, holder.speaker) as holder_called on true
order by {order};

-- name: oldest_first
decision.decided_at, decision.subject, decision.key, decision.voided_at is not null or decision.outcome <> 'unmatched', decision.id

-- name: newest_first
decision.decided_at desc, decision.id desc

-- name: side
SIDE.id as SIDE_claim, SIDE.key as SIDE_key, SIDE.value as SIDE_value, SIDE.speaker as SIDE_speaker,
SIDE_called.name as SIDE_speaker_name,
SIDE.said_at as SIDE_said_at, SIDE.quote as SIDE_quote, SIDE.channel as SIDE_channel,
(select name from channels where (tenant, id) = (%(tenant)s, SIDE.channel)) as SIDE_channel_name,
SIDE.extractor as SIDE_extractor, case when SIDE.relation is not null then SIDE.extractor end as SIDE_judge,
SIDE.turn_id as SIDE_turn, coalesce(claim_ends(SIDE.op, SIDE.valid_to, SIDE.said_at), false) as SIDE_ends

-- name: open_count
-- The order keeps it on the index of open entries.
select count(*) from (
    select from decisions_for(%(audience)s) where tenant = %(tenant)s and open order by decided_at desc limit %(limit)s
) as waiting;

-- name: counts
select {fields}, count(*) from (
    select rule, key, case when voided_at is null then outcome else 'void' end as outcome, extractor,
           (decided_at at time zone 'UTC')::date as day, date_trunc('week', decided_at at time zone 'UTC')::date as week
    from {fitting}
) as counted
group by {fields}
order by count(*) desc, {fields};

-- name: nth_newest
select decided_at from {fitting} order by decided_at desc offset %(offset)s limit 1;
