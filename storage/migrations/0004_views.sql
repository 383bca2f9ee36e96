-- The views of memory_v1 run with the caller's rights, so these policies hold for them too. The tables' owner, which
-- is Factfold itself, is exempt.

create function reader_tenant() returns text language sql stable security definer
return (select tenant from tokens where sql_role = session_user and revoked_at is null);

-- The private channel named by `set factfold.channel`, if the login was granted it; else '', the public.
create function reader_audience() returns text language sql stable security definer
return coalesce(
    (
        select channels.id from tokens join channels using (tenant)
        where sql_role = session_user and revoked_at is null and visibility <> 'public'
            and channels.id = current_setting('factfold.channel', true)
            and (tokens.channels is null or channels.id = any(tokens.channels))
    ),
    ''
);

do $$
declare
    own_tenant constant text := 'tenant = (select reader_tenant())';
    readable record;
begin
    for readable in
        select * from (values
            ('channels', 'visibility = ''public'' or id = (select reader_audience())'),
            ('turns', 'channel in (select id from channels)'),
            ('claims', 'retired_at is null and (channel is null or channel in (select id from channels))'),
            ('slots', 'audience in ('''', (select reader_audience()))'),
            ('facts', 'audience in ('''', (select reader_audience()))'),
            ('evidence', 'audience in ('''', (select reader_audience()))'),
            ('decisions', 'audience in ('''', (select reader_audience()))'),
            ('people', 'exists (select from slots where subject = people.id)')
        ) as policies (name, condition)
    loop
        execute format('alter table %I enable row level security', readable.name);
        execute format(
            'create policy reading on %I for select using (%s and (%s))', readable.name, own_tenant, readable.condition
        );
    end loop;
end $$;

-- The bounds keep the product from underflowing, which Postgres treats as an error.
create function decayed(strength float, confirmed_at timestamptz, half_life_days float, at timestamptz)
returns float language sql immutable parallel safe
return greatest(strength, 1e-9)
    * power(2, -least(greatest(extract(epoch from at - confirmed_at)::float, 0) / 86400 / half_life_days, 500));

create schema memory_v1;

create view memory_v1.fact_versions with (security_invoker) as
select
    fact.tenant, fact.id, fact.subject, people.name as subject_name, fact.key, fact.value,
    case when standing = 'history' then 'past'
         when standing <> 'timeline' then standing
         when valid_from > now() then 'upcoming'
         when valid_to <= now() then 'past'
         else 'current' end as status,
    valid_from, valid_to, decayed(strength, confirmed_at, half_life_days, now()) as weight, confirmed_at
from facts as fact
left join people on (people.tenant, people.id) = (fact.tenant, fact.subject)
where recorded_to is null and fact.audience = (
    select max(audience) from slots
    where (tenant, subject, slot) = (fact.tenant, fact.subject, fact.slot) and audience in ('', (select reader_audience()))
);

create view memory_v1.facts with (security_invoker) as
select tenant, id, subject, subject_name, key, value, valid_from, valid_to, weight, confirmed_at
from memory_v1.fact_versions where status = 'current';

create view memory_v1.sources with (security_invoker) as
select evidence.tenant, fact_id, speaker, said_at, channel, turn_id, quote
from evidence join claims on (claims.tenant, claims.id) = (evidence.tenant, evidence.claim_id)
where recorded_to is null and evidence.audience = (
    select max(audience) from slots
    where (tenant, subject, slot) = (evidence.tenant, evidence.subject, evidence.slot)
        and audience in ('', (select reader_audience()))
);

create view memory_v1.conflicts with (security_invoker) as
select
    decision.tenant, decision.id, decision.subject, decision.key,
    case when voided_at is null then outcome else 'void' end as outcome, rule, reason, open, decided_at,
    challenger.channel, challenger.value as challenger_value, challenger.speaker as challenger_speaker,
    challenger_weight, holder.value as holder_value, holder.speaker as holder_speaker, holder_weight
from decisions as decision
left join claims as challenger on (challenger.tenant, challenger.id) = (decision.tenant, challenger_claim)
left join claims as holder on (holder.tenant, holder.id) = (decision.tenant, holder_claim)
where decision.audience = (
    select coalesce(max(audience), '') from slots
    where (tenant, subject, slot) = (decision.tenant, decision.subject, decision.slot)
        and audience in ('', (select reader_audience()))
);

create view memory_v1.turns with (security_invoker) as
select turns.tenant, channel, turns.id, nullif(thread, '') as thread, author, author_name, role, ts, text
from turns join channels on (channels.tenant, channels.id) = (turns.tenant, turns.channel)
where visibility = 'public' or channels.id = (select reader_audience());
