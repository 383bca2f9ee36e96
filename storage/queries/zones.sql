-- name: hints
-- What tells each turn's time zone, the best first: its own, or else its author's latest turn that names a zone and
-- their latest word on the key, as far as its channel may see them. An offset holds only for the turn that has it.
select turn.channel as of_channel, turn.id as of_id, hint.zone,
       source.channel, source.id, source.author, source.ts, source.text, nullif(source.thread, '') as thread
from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
cross join lateral (
    select * from turns where (tenant, channel, id) = (%(tenant)s, asked.channel, asked.id) offset 0
) as turn
cross join lateral (
    select turn.timezone as zone, turn.ts, null as channel, null as id where turn.timezone is not null
    union all
    (
        select * from (
            select timezone, ts, channel, id from turns
            where turn.timezone is null and (tenant, author) = (%(tenant)s, turn.author) and ts < turn.ts and (
                -- With a join, all the author's turns would be read and sorted.
                select may_see(turn.channel, audience_of(id, visibility)) from channels
                where (tenant, id) = (%(tenant)s, turns.channel)
            )
            order by ts desc, channel, id desc
            limit %(reach)s
        ) as recent
        where timezone not like 'UTC_%%'
        order by ts desc, channel, id desc
        limit 1
    )
    union all
    (
        select case when op <> 'retract' then value end, said_at, channel, turn_id
        from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, channel)
        where turn.timezone is null and claims.tenant = %(tenant)s and key = any(%(keys)s) and subject = coalesce(
                (select person from merged_ids where (tenant, id) = (%(tenant)s, turn.author)), turn.author
            )
            and speaker = subject and not secondhand and said_at <= turn.ts and retired_at is null and relation is null
            and doubt is null and confidence >= %(sure)s and tstzrange(valid_from, valid_to) @> turn.ts
            and may_see(turn.channel, audience_of(channel, visibility))
        order by said_at desc, position desc, claims.id
        limit 1
    )
) as hint
left join lateral (
    select * from turns where (tenant, channel, id) = (%(tenant)s, hint.channel, hint.id) offset 0
) as source on true
-- A claim counts only while its turn is there to be listed as a source.
where hint.zone is not null and (hint.channel is null or source.id is not null)
order by hint.ts desc, hint.zone;

-- name: windows_counting_on
-- The windows in which an author has, from some time on, a turn with no zone of its own that gave a date or is being read.
select distinct window_id from turns
cross join lateral (select state from windows where (tenant, id) = (%(tenant)s, turns.window_id) offset 0) as found
where (tenant, author) = (%(tenant)s, %(author)s) and ts >= %(since)s and timezone is null and (state = 'leased' or exists (
    select from claims where (tenant, channel, turn_id) = (%(tenant)s, turns.channel, turns.id)
        and retired_at is null and (valid_from is not null or valid_to <> said_at) offset 0
));
