-- When the workers last swept. They serve every tenant, so this is no tenant's data.
create table heartbeats (
    name text primary key,
    at   timestamptz not null
);

alter table windows add column done_at timestamptz, add column claims integer;
create index windows_done on windows (done_at) include (claims) where done_at is not null;

-- Another member's turn that told of a person who has been erased. No summary may repeat it.
alter table turns add column withheld boolean not null default false;

-- On one hash, because GiST is several times slower on four columns of text.
alter table facts
    drop constraint one_value_at_a_time,
    add constraint one_value_at_a_time exclude using gist (
        hash_array_extended(array[tenant, audience, subject, slot], 0) with =, tstzrange(valid_from, valid_to) with &&
    ) where (one_valued and standing = 'timeline' and recorded_to is null);

drop index claims_by_slot;
create index claims_by_slot on claims (tenant, subject, key, said_at);

-- The usual live request in one round trip: new turns in channels that they do not change, from a valid token, with
-- nothing barred. For anything else it stores nothing and returns null, and the caller takes the long way.
create function store_plain_turns(owner text, token text, said jsonb, named jsonb) returns integer
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    turn record;
    person people;
    added integer := 0;
begin
    perform pg_advisory_xact_lock_shared(hashtextextended(owner, 1));
    perform from tokens where id = token and revoked_at is null;
    if not found then
        return null;
    end if;

    for turn in select * from jsonb_to_recordset(said) as said (
        channel text, id text, author text, mentions jsonb, channel_name text, visibility text, guild text
    ) loop
        perform from channels
        where tenant = owner and id = turn.channel and not excluded and visibility = coalesce(turn.visibility, visibility)
            and (turn.channel_name is null or name = turn.channel_name) and (turn.guild is null or guild = turn.guild)
            and not exists (select from turns where tenant = owner and channel = turn.channel and id = turn.id)
            and not exists (
                select from tombstones
                where tenant = owner and kind in ('turn', 'expired', 'forgotten', 'person', 'channel', 'tenant')
                    and digest = any(
                        array[turn_digest(turn.channel, turn.id), id_digest(turn.channel), id_digest(turn.author), id_digest('')]
                        || array(select id_digest(jsonb_object_keys(nullif(turn.mentions, 'null'))))
                    )
            );
        if not found then
            return null;
        end if;
    end loop;

    -- Rows are locked in the order that the long way takes them: channels, turns, people.
    for turn in select * from jsonb_to_recordset(said) as said (channel text collate "C", ts timestamptz, channel_name text, visibility text)
        where channel_name is not null or visibility is not null order by channel
    loop
        update channels set
            named_at = greatest(named_at, case when turn.channel_name is not null then turn.ts end),
            visibility_at = greatest(visibility_at, case when turn.visibility is not null then turn.ts end)
        where tenant = owner and id = turn.channel;
    end loop;

    insert into turns (tenant, live, channel, id, thread, author, author_name, role, ts, text, reply_to, timezone, mentions, ends_thread)
    select owner, true, channel, id, coalesce(thread, ''), author, author_name, role, ts, text, reply_to, timezone,
           nullif(mentions, '{}'), ends_thread
    from jsonb_populate_recordset(null::turns, said) order by channel, id
    on conflict do nothing;
    get diagnostics added = row_count;

    for person in select * from jsonb_populate_recordset(null::people, named) order by id loop
        insert into people as stored values (owner, person.id, person.name, person.named_at, person.is_bot)
        on conflict (tenant, id) do update set name = excluded.name, named_at = excluded.named_at, is_bot = excluded.is_bot
        where excluded.named_at > coalesce(stored.named_at, '-infinity');
    end loop;
    return added;
end $$;
