-- name: described
-- A fragment: the columns of a `Question`, from the rows `episode` and `asked`. It outlives its turn's expiry.
select episode.channel, asked.turn_id, source ->> 'thread' as thread, source ->> 'author' as author,
       coalesce(turns.author_name, name_of(episode.tenant, episode.channel, source ->> 'author'), source ->> 'author')
           as author_name,
       coalesce(turns.ts, episode.last_ts) as asked_at, asked.text, episode.last_ts as told_until,
       jsonb_path_query_first(episode.source_turns, '$[*] ? (!exists(@.zone)).thread') #>> array[]::text[] as told_in, (
           select id from turns as later
           where (tenant, channel, thread) = (turns.tenant, turns.channel, turns.thread) and window_id is not null
               and ts > turns.ts and role = 'user' and author <> turns.author
           order by ts limit 1
       ) as next_turn_id
from jsonb_array_elements(episode.source_turns) as source
left join lateral (
    select * from turns where (tenant, channel, id) = (episode.tenant, episode.channel, asked.turn_id) offset 0
) as turns on true
where source ->> 'id' = asked.turn_id and not source ? 'zone'

-- name: near
select question.* from summaries as episode
cross join unnest(open_questions, asked_in) as asked (text, turn_id)
cross join lateral ({described}) as question
where episode.tenant = %(tenant)s and asked_in <> '{{}}' and retired_at is null
    and (last_ts >= %(since)s and first_ts <= %(until)s or asked_in && %(parents)s::text[]);

-- name: still_open
select question.* from summaries as episode
cross join still_open(%(audience)s, episode, null, null) as asked
cross join lateral ({described}) as question
where episode.tenant = %(tenant)s and episode.id = any(%(ids)s);

-- name: seek_again
with asking as (
    select range_agg(tstzrange(summaries.first_ts, summaries.last_ts + %(reach)s)) as spans
    from windows join summaries on (summaries.tenant, summaries.id) = (windows.tenant, episode_id)
    where windows.tenant = %(tenant)s and not answers_sought and asked_in <> '{}'
)
update windows set answers_sought = false
where (select spans from asking) is not null and tenant = %(tenant)s and answers_sought
    and last_ts <@ (select spans from asking);

-- name: take_windows
update windows set answers_sought = true where id = any(array(
    select id from windows
    where tenant = %(tenant)s and not answers_sought
        and channel not in (select id from channels where tenant = %(tenant)s and excluded)
    order by first_ts limit %(limit)s for no key update skip locked
))
returning id;

-- name: add_answers
insert into summaries (
    tenant, id, kind, channel, title, text, question, importance, first_ts, last_ts, written_by, review, source_turns
)
select %(tenant)s, id, 'answer', channel, '', '', turn_digest(question_channel, question_id), 0, ts, ts, '', 'approved', sources
from jsonb_to_recordset(%(rows)s)
    as found (id text, channel text, question_channel text, question_id text, ts timestamptz, sources jsonb)
on conflict do nothing;
