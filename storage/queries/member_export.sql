-- name: turns
select turns.id, channel, channels.name as channel_name, author, ts, text, nullif(thread, '') as thread, edited_ts,
       array(
           select text from turn_revisions as old
           where (old.tenant, old.channel, old.id) = (turns.tenant, turns.channel, turns.id) order by written_at
       ) as earlier_texts
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where turns.tenant = %(tenant)s and author = any(%(ids)s)
    and (visibility = 'public' or %(granted)s::text[] is null or channel = any(%(granted)s))
order by ts, channel, turns.id;

-- name: claims
select claims.id, subject, key, value, op, said_at, quote, channel, turn_id as turn,
       coalesce(visibility <> 'public', false) as is_private
from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
where claims.tenant = %(tenant)s and speaker = %(person)s and retired_at is null
    and (channel is null or visibility = 'public' or %(granted)s::text[] is null or channel = any(%(granted)s))
order by said_at, claims.id;
