alter table tenants
    add column instructions text not null default '',  -- added to the hosted prompt
    add column daily_tokens bigint check (daily_tokens >= 0);  -- null is no limit

-- An index and no counter: a counter's row would make all of a tenant's commits wait for each other.
create index traces_by_time on traces (tenant, recorded_at) include (prompt_tokens, completion_tokens);

create function tokens_today(text) returns bigint language sql stable
return (
    select coalesce(sum(prompt_tokens::bigint + completion_tokens), 0) from traces
    where tenant = $1 collate "C" and recorded_at >= date_trunc('day', now(), 'UTC')
);

create view tenants_over_budget as
select id as tenant from tenants
where case when daily_tokens is not null then tokens_today(id) >= daily_tokens else false end;

-- What `reextract` has read again and not yet applied.
create table staged_extractions (
    tenant     text collate "C" not null,
    window_id  bigint not null references windows on delete cascade,
    recipe     text not null,  -- the extractor, with the tenant's keys and instructions
    shown      bytea[] not null,  -- turn_digest of each turn that the model could see
    extraction text not null,  -- JSON
    previewed  boolean not null default false,
    primary key (window_id)
);
create index staged_extractions_by_tenant on staged_extractions (tenant, recipe, window_id);
create index staged_extractions_by_turn on staged_extractions using gin (shown);

-- Triggers, so that no way of deleting or editing a turn can leave its text staged.
create function unstage_turn() returns trigger language plpgsql as $$
begin
    delete from staged_extractions where tenant = old.tenant and shown @> array[turn_digest(old.channel, old.id)];
    return null;
end $$;
create trigger unstage_deleted after delete on turns for each row execute function unstage_turn();
create trigger unstage_edited after update of text on turns
for each row when (old.text <> new.text) execute function unstage_turn();

create function unstage_window() returns trigger language plpgsql as $$
begin
    delete from staged_extractions where tenant = old.tenant and window_id = old.id;
    return null;
end $$;
create trigger unstage_reopened after update of state on windows
for each row when (old.state = 'done' and new.state <> 'done') execute function unstage_window();

-- While a channel was public, its turns could serve as context in others.
create function unstage_channel() returns trigger language plpgsql as $$
begin
    delete from staged_extractions
    where tenant = old.tenant
        and shown && array(select turn_digest(channel, id) from turns where (tenant, channel) = (old.tenant, old.id));
    return null;
end $$;
create trigger unstage_closed after update of visibility on channels
for each row when (old.visibility = 'public' and new.visibility <> 'public') execute function unstage_channel();
