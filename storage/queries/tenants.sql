-- name: register
with added as (insert into tenants (id) values (%(tenant)s) on conflict do nothing returning id)
insert into tenant_service (tenant) select id from added;

-- name: exists
select exists (select from tenants where id = %(tenant)s) or exists (select from tokens where tenant = %(tenant)s) as exists;

-- name: catalogue
select catalogue from tenants where id = %(tenant)s;

-- name: set_catalogue
update tenants set catalogue = %(catalogue)s where id = %(tenant)s;

-- name: set_instructions
update tenants set instructions = %(instructions)s where id = %(tenant)s;

-- name: budget
select
    (select daily_tokens from tenants where id = %(tenant)s) as daily_tokens,
    tokens_today(%(tenant)s) as tokens_today,
    date_trunc('day', now(), 'UTC') + interval '24 hours' as renews_at;

-- name: set_daily_tokens
update tenants set daily_tokens = %(tokens)s where id = %(tenant)s;

-- name: over_budget
select tenant from tenants_over_budget where tenant = any(%(tenants)s) order by tenant;

-- name: copy_settings
update tenants set catalogue = original.catalogue, instructions = original.instructions
from tenants as original
where tenants.id = %(tenant)s and original.id = %(like)s;

-- name: timezone
select timezone from tenants where id = %(tenant)s;

-- name: set_timezone
update tenants set timezone = %(timezone)s
where id = %(tenant)s and exists (select from pg_timezone_names where name = %(timezone)s);

-- name: prompt_settings
select catalogue, instructions from tenants where id = %(tenant)s;
