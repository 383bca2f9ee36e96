-- name: reopen_threads
update windows set summarized = false where id in (
    select thread.id from windows as changed
    cross join lateral (select id from turns where window_id = changed.id offset 0) as root
    cross join lateral (
        select id, episode_id from windows
        where (tenant, channel, thread) = (changed.tenant, changed.channel, root.id) and summarized offset 0
    ) as thread
    where changed.tenant = %(tenant)s and not changed.summarized and changed.thread = '' and not exists (
        select from summaries where (tenant, id) = (changed.tenant, thread.episode_id)
            and source_turns @> jsonb_build_array(jsonb_build_object('id', root.id))
    )
);

-- name: reopen_for_writer
update windows set summarized = false, summary_attempts = 0
where tenant = %(tenant)s and summarized_by is distinct from %(writer)s;

-- name: waiting_windows
-- The windows that are not summarized, and the other windows of their episodes and their threads. Those of one audience
-- come together, since only they can share a call.
select id from windows
where tenant = %(tenant)s and id in (
    select id from windows where tenant = %(tenant)s and not summarized
    union
    select sibling.id from (
        select distinct episode_id from windows where tenant = %(tenant)s and not summarized
    ) as grown join windows as sibling on (sibling.tenant, sibling.episode_id) = (%(tenant)s, grown.episode_id)
    union
    select sibling.id from (
        select distinct channel, thread from windows where tenant = %(tenant)s and not summarized and thread <> ''
    ) as grown
    join windows as sibling on (sibling.tenant, sibling.channel, sibling.thread) = (%(tenant)s, grown.channel, grown.thread)
) and channel not in (select id from channels where tenant = %(tenant)s and excluded)
order by channel in (select id from channels where tenant = %(tenant)s and audience_of(id, visibility) <> ''),
    channel, thread, first_ts, id;

-- name: windows
select id, channel, thread, first_ts, last_ts, turns, closed_by, episode_id, summarized_by, summary_attempts
from unnest(%(windows)s::bigint[]) with ordinality as asked (number, place)
cross join lateral (select * from windows where id = asked.number offset 0) as windows
where tenant = %(tenant)s
order by place;

-- name: count_attempt
update windows set summary_attempts = summary_attempts + 1 where tenant = %(tenant)s and id = any(%(windows)s);

-- name: hold_windows
select id, turns from (select unnest(%(windows)s::bigint[]) as number order by 1) as asked
cross join lateral (select id, tenant, turns from windows where id = asked.number for no key update) as held
where tenant = %(tenant)s;

-- name: settle_windows
with retired as (
    update summaries set retired_at = clock_timestamp()
    where tenant = %(tenant)s and retired_at is null and id = any(array(
            select (select episode_id from windows where id = number) from unnest(%(windows)s::bigint[]) as number
            except select unnest(%(episodes)s::text[])
        ))
        and not exists (
            select from jsonb_array_elements(source_turns) as source where not source ? 'zone' and not exists (
                select from turns where (tenant, channel, id) = (%(tenant)s, summaries.channel, source ->> 'id') offset 0
            )
        )
), restored as (
    update summaries set retired_at = null
    where tenant = %(tenant)s and id = any(%(episodes)s::text[]) and retired_at is not null
)
update windows
set summarized = true, summary_attempts = 0, answers_sought = false,
    summarized_by = (%(writers)s::text[])[array_position(%(windows)s::bigint[], id)],
    episode_id = (%(episodes)s::text[])[array_position(%(windows)s::bigint[], id)]
where tenant = %(tenant)s and id = any(%(windows)s::bigint[]);

-- name: retire_lessons
update summaries set retired_at = clock_timestamp()
where tenant = %(tenant)s and id <> all(%(kept)s) and id = any(array(
    select lesson.id from windows
    cross join lateral (
        select * from summaries
        where (tenant, kind) = (windows.tenant, 'lesson') and last_ts between windows.first_ts and windows.last_ts offset 0
    ) as lesson
    where windows.tenant = %(tenant)s and windows.id = any(%(windows)s) and written_by = %(writer)s
        and reviewed_at is null and retired_at is null and (
            select bool_and(turns.id is not null) and bool_or(window_id = windows.id)
            from jsonb_array_elements(source_turns) as source
            left join turns on (turns.tenant, turns.channel, turns.id) = (lesson.tenant, lesson.channel, source ->> 'id')
        )
));

-- name: add
with added as (
    insert into summaries (
        tenant, id, kind, channel, title, text, open_questions, asked_in, importance, first_ts, last_ts, written_by,
        review, reviewed_at, source_turns
    )
    values (
        %(tenant)s, %(id)s, %(kind)s, %(channel)s, %(title)s, %(text)s, %(open_questions)s, %(asked_in)s, %(importance)s,
        %(first_ts)s, %(last_ts)s, %(written_by)s, case when %(kind)s = 'lesson' then 'waiting' else 'approved' end,
        case when %(kind)s <> 'lesson' then clock_timestamp() end, %(sources)s
    )
    on conflict do nothing
    returning *
), found_again as (
    update summaries set retired_at = null where (tenant, id) = (%(tenant)s, %(id)s) and retired_at is not null
)
insert into passages (tenant, id, kind, ref, channel, people, at, text, words, known_from)
select tenant, passage_id(kind, '', id), kind, id, channel, array(select distinct unnest(%(authors)s::text[])), first_ts,
       text, search_words(text), recorded_at
from added
returning ref;

-- name: listed
select id, kind, channel, title, text, unanswered.open_questions, importance, first_ts, last_ts, written_by, review,
       reviewed_by, review_reason, (
           select jsonb_agg(source - 'author' - 'thread' order by place)
           from jsonb_array_elements(source_turns) with ordinality as listed (source, place) where not source ? 'zone'
       ) as sources
from summaries
cross join lateral (
    select array(select text from still_open(%(audience)s, summaries, %(at)s, %(known_at)s) order by place)
) as unanswered (open_questions)
where tenant = %(tenant)s and (%(ids)s::text[] is null or id = any(%(ids)s)) and kind = coalesce(%(kind)s, kind)
    and kind <> 'answer'
    and (%(audience)s::text is null or tstzrange(recorded_at, retired_at) @> coalesce(%(known_at)s, 'infinity'::timestamptz)
        and channel in (select id from channels where tenant = %(tenant)s and may_see(%(audience)s, audience_of(id, visibility))))
    and last_ts >= coalesce(%(since)s, '-infinity'::timestamptz) and first_ts <= coalesce(%(until)s, 'infinity'::timestamptz)
    and (tstzrange(first_ts, last_ts, '[]') <@ tstzrange(%(since)s, %(until)s, '[]') or (
        -- An expired turn may have been said at any time between the episode's ends.
        select bool_or(ts is null or %(within)s::boolean is not true and ts <@ tstzrange(%(since)s, %(until)s, '[]'))
        from jsonb_array_elements(source_turns) as source
        left join turns on (turns.tenant, turns.channel, turns.id) = (summaries.tenant, summaries.channel, source ->> 'id')
        where not source ? 'zone'
    ))
    and (%(after_1)s::text is null or last_ts <= %(after_0)s and (last_ts < %(after_0)s or id > %(after_1)s))
order by last_ts desc, id
limit %(limit)s;

-- name: replaced_facts
select claims.channel, claims.turn_id, coalesce(name_of(fact.tenant, %(audience)s, fact.subject), fact.subject) as subject,
       fact.key, claims.value
from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (
    select * from claims where (tenant, channel, turn_id) = (%(tenant)s, asked.channel, asked.id) offset 0
) as claims
cross join lateral (
    select fact_id from evidence_for(%(audience)s, %(known_at)s) where (tenant, claim_id) = (%(tenant)s, claims.id) limit 1
) as support
cross join lateral (
    select * from facts_for(%(audience)s, %(known_at)s) where (tenant, id) = (%(tenant)s, support.fact_id) limit 1
) as fact
where not claim_ends(claims.op, claims.valid_to, claims.said_at)
    and (fact.standing in ('history', 'corrected') or fact.standing = 'timeline' and fact.valid_to <= %(at)s)
    and not exists (
        select from facts_for(%(audience)s, %(known_at)s) as again
        where (again.tenant, again.subject, again.slot, again.key) = (fact.tenant, fact.subject, fact.slot, fact.key)
            and lower(again.value) = lower(fact.value) and again.standing = 'timeline'
            and tstzrange(again.valid_from, again.valid_to) @> %(at)s::timestamptz
    )
order by claims.said_at, claims.position, claims.id;

-- name: review
update summaries set review = %(review)s, reviewed_by = %(actor)s, review_reason = %(reason)s, reviewed_at = clock_timestamp()
where (tenant, id, kind) = (%(tenant)s, %(id)s, 'lesson') and review = coalesce(%(expected)s, review);
