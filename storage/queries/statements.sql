-- name: replace
-- A statement that is no longer wanted is emptied and not deleted, so that its verdicts are withdrawn.
with wanted as (
    select distinct on (turns.channel, turns.id, about.subject)
        turns.channel, turns.id as turn_id, about.subject, turns.ts, turns.live, found.is_change, found.words_start,
        found.words_end, found.question_id
    from jsonb_populate_recordset(null::statements, %(rows)s) as found
    cross join lateral (select * from turns where (tenant, channel, id) = (%(tenant)s, found.channel, found.turn_id) offset 0) as turns
    cross join lateral (
        select found.subject where not found.is_change
        union select unnest(array[found.subject, turns.author, '']) where found.is_change
        union select jsonb_object_keys(turns.mentions) where found.is_change
    ) as about (subject)
    order by turns.channel, turns.id, about.subject, found.is_change desc, found.words_start
), emptied as (
    update statements set words_start = 0, words_end = 0, due = true
    from unnest(%(channels)s::text[], %(ids)s::text[]) as reread (channel, id)
    where (tenant, statements.channel, turn_id) = (%(tenant)s, reread.channel, reread.id) and not exists (
        select from wanted where (channel, turn_id, subject) = (statements.channel, statements.turn_id, statements.subject)
    )
)
insert into statements (tenant, channel, turn_id, subject, said_at, live, is_change, words_start, words_end, question_id)
select %(tenant)s, * from wanted
on conflict (tenant, channel, turn_id, subject) do update set (is_change, words_start, words_end, question_id, due)
    = (excluded.is_change, excluded.words_start, excluded.words_end, excluded.question_id, true);

-- name: may_be_outdated
-- A fragment. An answer keeps its verdicts once its question has expired, since it could not be judged as well again.
not due and (question_id is null or exists (
    select from turns where (tenant, channel, id) = (statements.tenant, statements.channel, question_id) offset 0
))

-- name: outdate
update statements set due = true, live = false where ctid = any(array(
    select later.ctid from unnest(%(subjects)s::text[], %(since)s::timestamptz[]) as changed (subject, since)
    cross join lateral (
        select changed.subject union all select id from merged_ids where (tenant, person) = (%(tenant)s, changed.subject)
    ) as given (subject)
    cross join lateral (
        select ctid from statements
        where (tenant, subject) = (%(tenant)s, given.subject) and said_at >= coalesce(since, '-infinity')
            and {may_be_outdated}
        offset 0
    ) as later
));

-- name: outdate_channels
update statements set due = true, live = false
where tenant = %(tenant)s and channel = any(%(channels)s) and {may_be_outdated};

-- name: outdate_answers
update statements set due = true, question_id = (
    select id from turns where (tenant, channel, id) = (statements.tenant, statements.channel, question_id)
)
where ctid = any(array(
    select answers.ctid from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
    cross join lateral (
        select ctid from statements where (tenant, channel, question_id) = (%(tenant)s, asked.channel, asked.id) offset 0
    ) as answers
));

-- name: ready
-- A fragment. A backfill is compared once it has been read, because each late claim would change the choice. Until then
-- only a live turn passes, in a form that the index can serve.
due and live >= (select is_backfilling(%(tenant)s))

-- name: is_backfilling
select is_backfilling(%(tenant)s);

-- name: live_among
select asked.subject from unnest(%(subjects)s::text[]) as asked (subject)
where exists (select from statements where (tenant, subject) = (%(tenant)s, asked.subject) and live and due)
    or exists (select from statements where (tenant, subject) = (%(tenant)s, asked.subject) and live and not due);

-- name: next_subject
select subject from statements where tenant = %(tenant)s and {ready} order by live desc, subject limit 1;

-- name: columns
-- A fragment: a statement with its turn and its question.
statements.subject as about, is_change, words_start, words_end, turns.withheld, to_jsonb(turns) as turn,
(
    select audience_of(id, visibility) from channels where (tenant, id) = (statements.tenant, statements.channel)
) as turn_audience,
(
    select to_jsonb(asking) from turns as asking
    where (tenant, channel, id) = (statements.tenant, statements.channel, question_id) and not withheld
) as question

-- name: due
select {columns} from (
    select * from statements where (tenant, subject) = (%(tenant)s, %(subject)s) and {ready}
    order by said_at limit %(limit)s for update skip locked
) as statements
cross join lateral (select * from turns where (tenant, channel, id) = (%(tenant)s, statements.channel, turn_id) offset 0) as turns;

-- name: claims_up_to
-- The claims of these subjects from `first` to `last`, and each audience's latest before them.
select * from (
    select claims.*, audience_of(channels.id, visibility) as audience,
           row_number() over (partition by audience_of(channels.id, visibility), said_at >= %(first)s order by said_at desc) as age
    from claims left join channels on (channels.tenant, channels.id) = (claims.tenant, claims.channel)
    where claims.tenant = %(tenant)s and {subjects} and said_at <= %(last)s and retired_at is null and relation is null
) as ranked
where said_at >= %(first)s or age <= %(limit)s;

-- name: of_person
subject = %(person)s

-- name: of_groups
(subject ^@ 'channel:' or subject ^@ 'project:' or subject ^@ 'team:')

-- name: settle
with asked as (select * from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)),
emptied as (
    delete from statements using asked
    where (tenant, statements.channel, turn_id, subject) = (%(tenant)s, asked.channel, asked.id, %(subject)s) and words_end = 0
)
update statements set due = false from asked
where (tenant, statements.channel, turn_id, subject) = (%(tenant)s, asked.channel, asked.id, %(subject)s) and words_end > 0;

-- name: replace_comparisons
-- Return those that were there, with their verdicts, and whether each is still wanted.
with stored as (
    select comparisons.* from unnest(%(channels)s::text[], %(ids)s::text[]) as asked (channel, id)
    cross join lateral (
        select * from comparisons
        where (tenant, channel, turn_id, subject) = (%(tenant)s, asked.channel, asked.id, %(subject)s) offset 0
    ) as comparisons
), wanted as (
    select id, channel, turn_id, claim_id from jsonb_populate_recordset(null::comparisons, %(rows)s)
), dropped as (
    delete from comparisons where tenant = %(tenant)s and id = any(array(select id from stored except select id from wanted))
), added as (
    -- A live turn's are due since the epoch, which puts them before a backfill's.
    insert into comparisons (tenant, subject, id, channel, turn_id, claim_id, due_at)
    select %(tenant)s, %(subject)s, *, (
        select case when bool_or(live) then 'epoch' else now() end from statements
        where (tenant, channel, turn_id, subject) = (%(tenant)s, wanted.channel, wanted.turn_id, %(subject)s)
    )
    from wanted
    on conflict (tenant, id) do update set claim_id = excluded.claim_id where comparisons.claim_id <> excluded.claim_id
)
select id, relation, confidence, decided_by from stored where relation is not null;

-- name: next_comparisons
select id, attempts, due_at = 'epoch' as is_live from comparisons
where tenant = %(tenant)s and relation is null and due_at <= now() and attempts < %(attempts)s
order by due_at, channel, turn_id limit %(limit)s for update skip locked;

-- name: lease
update comparisons set due_at = now() + %(lease)s where tenant = %(tenant)s and id = any(%(ids)s);

-- name: comparisons
select comparisons.id as comparison, {columns}, claims.*, (
    select coalesce(max(audience_of(id, visibility)), '') from channels where (tenant, id) = (claims.tenant, claims.channel)
) as audience
from unnest(%(ids)s::text[]) as asked (id)
cross join lateral (select * from comparisons where (tenant, id) = (%(tenant)s, asked.id) offset 0) as comparisons
cross join lateral (
    select * from statements
    where (tenant, channel, turn_id, subject) = (%(tenant)s, comparisons.channel, comparisons.turn_id, comparisons.subject) offset 0
) as statements
cross join lateral (
    select * from turns where (tenant, channel, id) = (%(tenant)s, comparisons.channel, comparisons.turn_id) offset 0
) as turns
cross join lateral (select * from claims where (tenant, id) = (%(tenant)s, claim_id) offset 0) as claims
where comparisons.relation is null;

-- name: decide
update comparisons set (relation, confidence, decided_by) = (found.relation, found.confidence, %(judge)s)
from jsonb_populate_recordset(null::comparisons, %(rows)s) as found
where (comparisons.tenant, comparisons.id) = (%(tenant)s, found.id);

-- name: release
update comparisons set due_at = now(), attempts = attempts + %(failed)s::integer
where tenant = %(tenant)s and id = any(%(ids)s) and relation is null;

-- name: drop_outdated
-- Delete comparisons whose turn or claim has changed, and have their statements compared again.
with dropped as (delete from comparisons where tenant = %(tenant)s and id = any(%(ids)s) returning *)
update statements set due = true from dropped
where (statements.tenant, statements.channel, statements.turn_id, statements.subject)
    = (%(tenant)s, dropped.channel, dropped.turn_id, dropped.subject);

-- name: unpark
with looks as (update verdicts set attempts = 0 where tenant = %(tenant)s and same is null and attempts > 0)
update comparisons set attempts = 0 where tenant = %(tenant)s and relation is null and attempts > 0;

-- name: waiting
select count(*) as waiting, count(*) filter (where attempts >= %(attempts)s) as parked from (
    select 0 as attempts from statements where tenant = any(%(tenants)s) and due
    union all select attempts from comparisons where tenant = any(%(tenants)s) and relation is null
    union all select attempts from verdicts where tenant = any(%(tenants)s) and same is null
) as unjudged;

-- name: tenants_with_work
-- A tenant that `lock_exclusive` holds is passed over, so that the others do not wait for it.
select id from tenants
where id not in (select tenant from tenants_over_budget) and (
    (select live or not is_backfilling(tenants.id) from statements where tenant = tenants.id and due order by live desc limit 1)
    or exists (
        select from comparisons where tenant = tenants.id and relation is null and due_at <= now() and attempts < %(attempts)s offset 0
    )
    or exists (select from verdicts where tenant = tenants.id and same is null and attempts < %(attempts)s offset 0)
) and pg_try_advisory_xact_lock_shared(hashtextextended(id, 1))
order by id;
