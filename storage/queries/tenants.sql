-- name: register
with added as (insert into tenants (id) values (%(tenant)s) on conflict do nothing returning id)
insert into tenant_service (tenant) select id from added;

-- name: catalogue
select catalogue from tenants where id = %(tenant)s;

-- name: set_catalogue
update tenants set catalogue = %(catalogue)s where id = %(tenant)s;
