create index decisions_open_by_weight on decisions
    (tenant, audience, round(challenger_weight::numeric, 1), decided_at, id) where open;
create index decisions_open_of_key on decisions
    (tenant, audience, key, round(challenger_weight::numeric, 1), decided_at, id) where open;

drop index windows_parked;
create index windows_parked on windows (tenant, first_ts, id) where state = 'parked';
