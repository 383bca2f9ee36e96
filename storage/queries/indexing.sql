-- name: index_turns
with due as (
    update windows set indexed = true
    where id in (
        select id from (
            select id, sum(turns) over (order by id desc) - turns as turns_before from (
                select id, turns from windows where tenant = %(tenant)s and not indexed order by id desc limit %(turns)s
                for no key update skip locked
            ) as latest
        ) as counted
        where turns_before < %(turns)s
    )
    returning id
), fresh as (
    select turns.* from due join turns on turns.window_id = due.id
    union all
    (
        select * from turns
        where tenant = %(tenant)s and window_id is null and (live or not %(only_live)s) and text ~ '\S' and not exists (
            select from passages where (tenant, id) = (%(tenant)s, passage_id('turn', turns.channel, turns.id))
        )
        limit %(turns)s
    )
), added as (
    insert into passages (tenant, id, kind, ref, channel, thread, people, at, text, words, known_from)
    select tenant, passage_id('turn', channel, id), 'turn', id, channel, thread, array[author], ts,
           left(coalesce(author_name, author) || ': ' || text, %(characters)s), search_words(left(text, 20000)), received_at
    from fresh where text ~ '\S'
    order by 2
    on conflict do nothing
    returning 1
)
select (select count(*) from due) + (select count(*) from added) as count;

-- name: tenants_with_work
select id from (
    select id from tenants
    where exists (select from windows where tenant = tenants.id and not indexed offset 0)
        or %(embeds)s and exists (select from unembedded where tenant = tenants.id offset 0)
    union
    select tenant from turns
    where window_id is null and live and text ~ '\S' and not exists (
        select from passages where (tenant, id) = (turns.tenant, passage_id('turn', turns.channel, turns.id)) offset 0
    )
    offset 0
) as waiting
order by id;

-- name: backfill_being_read
select from windows where state = 'leased' and not live and tenant = %(tenant)s limit 1;

-- name: embedding_model
select vector_space from tenants where id = %(tenant)s;

-- name: switch_model
with dropped as (delete from vectors where tenant = %(tenant)s),
named as (update tenants set vector_space = %(model)s where id = %(tenant)s)
insert into unembedded (tenant, id) select tenant, id from passages where tenant = %(tenant)s on conflict do nothing;

-- name: unembedded
select passages.id, text from (select id from unembedded where tenant = %(tenant)s order by queued_at desc limit %(limit)s) as next
cross join lateral (select id, text from passages where (tenant, id) = (%(tenant)s, next.id) offset 0) as passages;

-- name: unembedded_count
select count(*) from unembedded where tenant = %(tenant)s;

-- name: add_vectors
-- Store vectors and take their passages off the queue. The text is compared because an edit makes a new passage with
-- the old id.
with made as (
    select * from unnest(%(ids)s::bigint[], %(texts)s::text[], %(vectors)b::halfvec[]) as made (id, text, embedding)
    where text = (select text from passages where (tenant, id) = (%(tenant)s, made.id))
), done as (
    delete from unembedded where tenant = %(tenant)s and id = any(array(select id from made))
)
insert into vectors (tenant, id, embedding)
select %(tenant)s, id, embedding from made where l2_norm(embedding) > 0 order by id
on conflict do nothing;

-- name: dimensions
select vector_dims(embedding) as dimensions from vectors where tenant = %(tenant)s order by id offset %(beyond)s limit 1;

-- name: hnsw_state
select indisvalid as is_ready from pg_index where indexrelid = to_regclass(%(name)s);

-- name: create_hnsw
create index concurrently if not exists {name} on vectors using hnsw ((embedding::halfvec({dimensions})) halfvec_ip_ops)
where tenant = {tenant};

-- name: drop_hnsw_index
drop index if exists {name};

-- name: retire_hnsw_index
drop index concurrently if exists {name};

-- name: is_building
select exists (select from pg_stat_progress_create_index where relid = 'vectors'::regclass and datname = current_database())
    as is_building;
