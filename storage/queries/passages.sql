-- name: in_scope
-- A fragment: `passage` matches the search's filter, and its channel is visible. It is met before anything is ranked.
passage.tenant = %(tenant)s and passage.kind = any(%(kinds)s)
and (passage.channel is null or passage.channel in (
    select id from channels where tenant = %(tenant)s and may_see(%(audience)s, audience_of(id, visibility))
))
and (%(people)s::text[] is null or passage.people && %(people)s::text[])
and (%(said_in)s::text is null or passage.channel = %(said_in)s)
and passage.at between coalesce(%(since)s, '-infinity'::timestamptz) and coalesce(%(until)s, 'infinity'::timestamptz)
and (%(known_at)s::timestamptz is null or passage.known_from <= %(known_at)s)

-- name: stands
-- A fragment: the fact or summary behind `passage` may be shown. It costs more than `in_scope`, so it is checked later.
case passage.kind
when 'turn' then true
when 'fact' then (
    select %(history)s or (
        standing = 'timeline' and coalesce(valid_to > %(at)s, true)
        and not is_dormant(strength, confirmed_at, half_life_days, recorded_from, %(slept_at)s)
    )
    from facts_for(%(audience)s, %(known_at)s) where (tenant, id) = (%(tenant)s, passage.ref) limit 1
)
else (
    select review = 'approved' and tstzrange(reviewed_at, retired_at) @> coalesce(%(known_at)s, 'infinity'::timestamptz)
        and (%(history)s or kind = 'lesson' or not is_dormant(importance, recorded_at, 365, recorded_at, %(slept_at)s))
    from summaries where (tenant, id) = (%(tenant)s, passage.ref)
) end

-- name: slept_at
select slept_at(%(tenant)s, %(known_at)s);

-- name: terms
select tsvector_to_array(search_words(%(text)s)) as terms;

-- name: count
select count(*) from (select from passages as passage where {in_scope} limit %(limit)s) as counted;

-- name: holding
select term, found.* from unnest(%(terms)s::text[]) as term
cross join lateral (
    select coalesce(array_agg(id), '{{}}') as ids, coalesce(array_agg(size), '{{}}') as sizes from (
        select id, length(words) as size from passages as passage
        where words @@ array_to_tsvector(array[term])::text::tsquery and {in_scope}
        limit %(limit)s
    ) as held
) as found;

-- name: holding_in_few
-- The same for a narrow filter. Reading its passages costs less than reading a common term's in the whole tenant.
select term, array_agg(id) as ids, array_agg(size) as sizes
from (select id, words, length(words) as size from passages as passage where {in_scope} offset 0) as passage
join unnest(%(terms)s::text[]) as term on words @@ array_to_tsvector(array[term])::text::tsquery
group by term;

-- name: standing_among
select passage.id, kind, ref, channel, people, at
from unnest(%(ids)s::bigint[]) as asked (id)
cross join lateral (select * from passages where (tenant, id) = (%(tenant)s, asked.id) offset 0) as passage
where {in_scope} and {stands};

-- name: nearest_exactly
select id, -distance as similarity from (
    select passage.id, kind, ref, (
        select embedding <#> %(vector)s::halfvec from vectors where (tenant, id) = (%(tenant)s, passage.id)
    ) as distance
    from passages as passage where {in_scope}
    order by distance, passage.id offset 0
) as passage
where distance is not null and {stands}
limit %(limit)s;

-- name: use_hnsw_index
-- Make the next search walk the HNSW index. See "Steering the planner" in storage/README.md.
select set_config('hnsw.ef_search', %(breadth)s, true), set_config('hnsw.iterative_scan', 'relaxed_order', true),
       set_config('enable_sort', 'off', true);

-- name: allow_sorting
set local enable_sort = on;

-- name: nearest_by_hnsw
select near.id, -distance as similarity from (
    select id, embedding::halfvec({dimensions}) <#> %(vector)s::halfvec as distance from vectors where tenant = %(hnsw_tenant)s
    order by distance offset 0
) as near
cross join lateral (select * from passages where (tenant, id) = (%(tenant)s, near.id) offset 0) as passage
where {in_scope} and {stands}
limit %(limit)s;

-- name: neighbours
-- The turns before and after each turn in its conversation, and then its replies: in its thread, or soon after it.
select centre.id as centre, beside.id, beside.step
from unnest(%(ids)s::bigint[]) as asked (id)
cross join lateral (select * from passages where (tenant, id) = (%(tenant)s, asked.id) and kind = 'turn' offset 0) as centre
cross join lateral (select case when centre.thread = '' then %(gap)s else interval '1 year' end) as allowed (gap)
cross join lateral (
    (
        select id, -row_number() over (order by at desc, length(ref) desc, ref desc) as step from passages as passage
        where (tenant, kind, channel, thread) = (%(tenant)s, 'turn', centre.channel, centre.thread)
            and at between centre.at - gap and centre.at
            and (at, length(ref), ref) < (centre.at, length(centre.ref), centre.ref)
            and known_from <= coalesce(%(known_at)s, 'infinity'::timestamptz)
        order by at desc, length(ref) desc, ref desc limit %(reach)s
    )
    union all
    select id, case when step <= %(reach)s then step else 1 end from (
        select id, ref, row_number() over (order by at, length(ref), ref) as step from passages as passage
        where (tenant, kind, channel, thread) = (%(tenant)s, 'turn', centre.channel, centre.thread)
            and at between centre.at and centre.at + gap
            and (at, length(ref), ref) > (centre.at, length(centre.ref), centre.ref)
            and known_from <= coalesce(%(known_at)s, 'infinity'::timestamptz)
        order by at, length(ref), ref limit %(reply_reach)s
    ) as later
    where step <= %(reach)s
        or centre.ref = (select reply_to from turns where (tenant, channel, id) = (%(tenant)s, centre.channel, later.ref))
    union all
    (
        select id, 1 from passages as passage
        where (tenant, kind, channel, thread) = (%(tenant)s, 'turn', centre.channel, centre.ref)
            and centre.thread <> centre.ref and known_from <= coalesce(%(known_at)s, 'infinity'::timestamptz)
        order by at, length(ref), ref limit 2 * %(reach)s
    )
) as beside;

-- name: latest
select id, kind, ref, channel, people, at
from unnest(%(kinds)s::text[]) as asked (one_kind)
cross join lateral (
    select * from passages as passage where kind = one_kind and kind <> '' and {in_scope} and at <= %(at)s and {stands}
    order by at desc, id limit %(limit)s
) as found;

-- name: turns
-- The turns with these ids. One is outdated if it gave facts, and none of them holds any more. A turn's prompt
-- is the one that it replies to, or else the last of someone else's just before it (for a bot, a person's question), or
-- else its thread's root.
select turns.channel, turns.id, turns.author, turns.author_name, turns.role, turns.ts, turns.text, turns.reply_to, turns.used,
       turns.forget_request is not null as asks_to_forget, nullif(turns.thread, '') as thread, channels.guild, channels.visibility, coalesce(turns.reply_to, (
    select before.id from (
        select ref from passages
        where (tenant, kind, channel, thread) = (%(tenant)s, 'turn', turns.channel, turns.thread)
            and at <= turns.ts and (turns.thread <> '' or at >= turns.ts - %(gap)s)
            and (at, length(ref), ref) < (turns.ts, length(turns.id), turns.id)
            and known_from <= coalesce(%(known_at)s, 'infinity'::timestamptz)
        order by at desc, length(ref) desc, ref desc limit 3
    ) as recent
    cross join lateral (select * from turns as it where (tenant, channel, id) = (%(tenant)s, turns.channel, ref) offset 0) as before
    where before.author <> turns.author and 'user' in (before.role, turns.role)
    order by turns.role <> 'user' and strpos(before.text, '?') > 0 and before.ts > turns.ts - interval '2 minutes' desc,
             before.ts desc, length(before.id) desc, before.id desc limit 1
), nullif(nullif(turns.thread, ''), turns.id)) as prompt, coalesce((
    select not bool_or(fact.standing in ('held', 'disputed') or fact.standing = 'timeline' and coalesce(fact.valid_to > %(at)s, true))
    from claims
    cross join lateral (
        select fact_id from evidence_for(%(audience)s, %(known_at)s) where (tenant, claim_id) = (%(tenant)s, claims.id) limit 1
    ) as support
    cross join lateral (
        select * from facts_for(%(audience)s, %(known_at)s) where (tenant, id) = (%(tenant)s, support.fact_id) limit 1
    ) as fact
    where (claims.tenant, claims.channel, claims.turn_id) = (%(tenant)s, turns.channel, turns.id)
        and not coalesce(claims.valid_to <= claims.said_at, false)
), false) as outdated
from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (select * from turns where (tenant, channel, id) = (%(tenant)s, asked.channel, asked.id) offset 0) as turns
join channels on (channels.tenant, channels.id) = (%(tenant)s, turns.channel)
where may_see(%(audience)s, audience_of(channels.id, visibility))
    and turns.received_at <= coalesce(%(known_at)s, 'infinity'::timestamptz)
    -- Only reading it will tell whether a turn has what its author has since asked to be forgotten.
    and case when (select state from windows where id = turns.window_id) = 'done' then true else not exists (
        select from turns as request
        where (request.tenant, request.author) = (%(tenant)s, turns.author) and request.ts > turns.ts
            and request.forget_request = 'forgot_facts'
    ) end;

-- name: vectors_of_turns
select asked.channel, asked.id, embedding::real[] from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (
    select embedding from vectors where (tenant, id) = (%(tenant)s, passage_id('turn', asked.channel, asked.id)) offset 0
) as found;
