-- name: add
insert into traces (tenant, window_ids, source_turns, prompt, reply, model, prompt_tokens, completion_tokens, seconds, error)
select %(tenant)s, window_ids, source_turns, prompt, reply, model, prompt_tokens, completion_tokens, seconds, error
from jsonb_populate_recordset(null::traces, %(rows)s)
where exists (select from tenants where id = %(tenant)s);

-- name: replace_rejections
with replaced as (
    delete from rejections where tenant = %(tenant)s and ctid = any(array(
        select found.ctid from unnest(%(windows)s::bigint[]) as asked (id)
        cross join lateral (select ctid from rejections where window_id = asked.id offset 0) as found
    ))
)
insert into rejections (tenant, window_id, turn_id, key, value, check_name, reason, source_turns)
select %(tenant)s, window_id, turn_id, key, value, check_name, reason, source_turns
from jsonb_populate_recordset(null::rejections, %(rows)s);
