alter table turns
    add column forget_request text
        check (forget_request in ('new', 'not_to_a_bot', 'unclear', 'forgot_turn', 'forgot_facts')),
    add column forgot_from timestamptz;
create index turns_asking_to_forget on turns (tenant, channel, ts) where forget_request is not null;

alter table claims add column token text collate "C", add column secondhand boolean not null default false;

create or replace function who_said_what(reader text, claim claims) returns text language sql stable
return coalesce(name_of((claim).tenant, reader, (claim).speaker), (claim).speaker) || case
    when length((claim).quote) > 300 then ' said “' || left((claim).quote, 300) || '…”'
    when (claim).quote <> '' then ' said “' || (claim).quote || '”'
    when (claim).relation is not null then ' said something that is not quoted'
    else case when claim_ends((claim).op, (claim).valid_to, (claim).said_at) then ' ended ' else ' stated ' end
        || (claim).key || coalesce(' “' || nullif((claim).value, '') || '”', '')
end || case when (claim).secondhand then ' (according to an agent)' else '' end;
