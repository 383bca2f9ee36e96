-- name: fingerprint
select %(extractor)s || '/' || left(turn_digest(catalogue, instructions)::text, 18) as recipe
from tenants where id = %(tenant)s;

-- name: windows
select windows.id, audience_of(channels.id, visibility) as audience, staged.window_id is not null as is_staged,
       coalesce(staged.previewed, false) as is_previewed
from windows
join channels on (channels.tenant, channels.id) = (windows.tenant, windows.channel)
left join staged_extractions as staged
    on (staged.tenant, staged.window_id, staged.recipe) = (windows.tenant, windows.id, %(recipe)s)
where windows.tenant = %(tenant)s and windows.state = 'done' and not channels.excluded
    and (%(channel)s::text is null or windows.channel = %(channel)s)
    and (%(since)s::timestamptz is null or windows.last_ts >= %(since)s)
    and (%(extractor)s::text is null or windows.extractor = %(extractor)s)
order by audience, windows.channel, windows.thread, windows.first_ts, windows.id;

-- name: extractors
select extractor from windows where tenant = %(tenant)s and extractor is not null
union
select extractor from claims where tenant = %(tenant)s and extractor is not null and relation is null
order by 1;

-- name: add
-- Store a preview. The lock makes a late turn that reopens the window wait, so that its trigger finds this row.
insert into staged_extractions (tenant, window_id, recipe, source_turns, extraction)
select tenant, id, %(recipe)s, %(sources)s, %(extraction)s
from windows
where tenant = %(tenant)s and id = %(window)s and state = 'done' and turns = %(turns)s
for share
on conflict (window_id) do update
set recipe = excluded.recipe, source_turns = excluded.source_turns, extraction = excluded.extraction, previewed = false;

-- name: read
select window_id, extraction, source_turns from staged_extractions
where tenant = %(tenant)s and window_id = any(%(windows)s) order by window_id;

-- name: turns
select channel, id from turns where tenant = %(tenant)s and window_id = any(%(windows)s);

-- name: mark_previewed
update staged_extractions set previewed = true where tenant = %(tenant)s and window_id = any(%(windows)s);

-- name: mark_applied
with removed as (delete from staged_extractions where tenant = %(tenant)s and window_id = any(%(windows)s))
update windows set extractor = %(extractor)s where tenant = %(tenant)s and id = any(%(windows)s);

-- name: remove_about
delete from staged_extractions
where tenant = %(tenant)s and extraction::jsonb @> any(array(select jsonb_array_elements(%(patterns)s)));
