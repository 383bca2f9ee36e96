alter table windows add column pack_limit integer;

alter table traces alter column window_id drop not null;
alter table traces alter column window_id type bigint[] using array_remove(array[window_id], 0::bigint);
alter table traces rename column window_id to window_ids;
alter table traces alter column window_ids set not null;

create index rejections_with_text on rejections (tenant) where key <> '' or value <> '';

drop index turns_in_order;
create index turns_in_order on turns (tenant, channel, thread, ts) where window_id is not null and thread is not null;

create function is_backfilling(text) returns boolean language sql stable
return coalesce((select not live from windows where tenant = $1 collate "C" and state = 'ready' order by live limit 1), false)
    or (select true from windows where tenant = $1 collate "C" and state = 'leased' and not live order by lease_until limit 1)
    is not null;
