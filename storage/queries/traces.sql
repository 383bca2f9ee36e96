-- name: add
insert into traces (tenant, window_id, shown, prompt, reply, model, prompt_tokens, completion_tokens, seconds, error)
select %(tenant)s, %(window)s, array(select turn_digest(turn ->> 0, turn ->> 1) from jsonb_array_elements(shown) as turn),
       prompt, reply, model, prompt_tokens, completion_tokens, seconds, error
from jsonb_to_recordset(%(rows)s) as calls (
    shown jsonb, prompt jsonb, reply text, model text, prompt_tokens integer, completion_tokens integer,
    seconds double precision, error text
)
where exists (select from tenants where id = %(tenant)s);

-- name: replace_rejections
with replaced as (delete from rejections where tenant = %(tenant)s and window_id = %(window)s)
insert into rejections (tenant, window_id, turn_id, key, value, check_name, reason)
select %(tenant)s, %(window)s, turn_id, key, value, check_name, reason
from jsonb_populate_recordset(null::rejections, %(rows)s);

-- name: forget_elsewhere
update traces set prompt = null, reply = null
from windows
where traces.tenant = %(tenant)s and (windows.tenant, windows.id) = (traces.tenant, traces.window_id)
    and windows.channel <> %(channel)s
    and shown && array(select turn_digest(channel, id) from turns where (tenant, channel) = (%(tenant)s, %(channel)s));

-- name: forget
with blanked as (
    update traces set prompt = null, reply = null
    where tenant = %(tenant)s and shown && array(
        select turn_digest(channel, id) from unnest(%(channels)s::text[], %(ids)s::text[]) as gone (channel, id)
    )
    returning window_id
)
delete from rejections where tenant = %(tenant)s and window_id in (select window_id from blanked);
