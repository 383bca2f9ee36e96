-- Episodes in whole sentences, and the answers that close their questions.

alter table windows
    add column summarized_by text collate "C",
    add column answers_sought boolean not null default false;
-- The next run writes the earlier episodes, which were lists of phrases, again.
update windows set summarized = false, summary_attempts = 0;
create index windows_to_seek_answers_in on windows (tenant, first_ts) where not answers_sought;

alter table summaries
    add column asked_in text[] collate "C" not null default '{}',
    add column question bytea,
    drop constraint summaries_kind_check,
    add constraint summaries_kind_check check (kind in ('episode', 'lesson', 'answer'));
update summaries set asked_in = array_fill(source_turns -> -1 ->> 'id', array[cardinality(open_questions)])
where open_questions <> '{}';
create index summaries_that_ask on summaries (tenant, last_ts) where asked_in <> '{}' and retired_at is null;
create index summaries_that_answer on summaries (tenant, question) where question is not null;

-- Return the questions of an episode to which a reader had no answer at a time, as known then. Null times mean now.
create function still_open(reader text, episode summaries, at timestamptz, known_at timestamptz)
returns table (text text, turn_id text, place bigint) language sql stable
begin atomic
    select * from unnest((episode).open_questions, (episode).asked_in) with ordinality as asked (text, turn_id, place)
    where not exists (
        select from summaries as answer join channels on (channels.tenant, channels.id) = (answer.tenant, answer.channel)
        where (answer.tenant, answer.question) = ((episode).tenant, turn_digest((episode).channel, asked.turn_id))
            and may_see(reader, audience_of(channels.id, visibility))
            and answer.last_ts <= coalesce(at, 'infinity') and answer.recorded_at <= coalesce(known_at, 'infinity')
    );
end;

create or replace view memory_v1.summaries with (security_invoker) as
select
    summaries.tenant, summaries.id, kind, channel, title, text,
    array(select asked.text from still_open(reader_audience(), summaries, null, null) as asked order by place)
        as open_questions,
    importance, first_ts, last_ts,
    array(select source ->> 'id' from jsonb_array_elements(source_turns) as source where not source ? 'zone') collate "C"
        as turn_ids
from summaries join channels on (channels.tenant, channels.id) = (summaries.tenant, summaries.channel)
where kind <> 'answer' and retired_at is null and review = 'approved'
    and may_see((select reader_audience()), audience_of(channels.id, visibility));

create or replace function unindex_summary() returns trigger language plpgsql as $$
begin
    perform drop_passage(old.tenant, passage_id(old.kind, '', old.id));
    update windows set summarized = false, episode_id = null where (tenant, episode_id) = (old.tenant, old.id);
    if old.kind = 'answer' then
        update windows set answers_sought = false where id = any(array(
            select window_id from jsonb_array_elements(old.source_turns) as source
            join turns on (tenant, channel, turns.id) = (old.tenant, source ->> 'channel', source ->> 'id')
        ));
    end if;
    return null;
end $$;
