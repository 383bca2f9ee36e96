-- Ids and names with symbols become words of their own, and so do pairs of characters in scripts without spaces.
create or replace function search_words(text) returns tsvector language plpgsql immutable parallel safe as $$
declare
    is_ascii constant boolean := octet_length($1) = length($1);
    unspaced constant text := '[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+';
    plain constant text := case when is_ascii then $1
        else normalize(regexp_replace(normalize($1, nfkd), '[\u0300-\u036f]', '', 'g'), nfkc) end;
    words text[] := '{}';
begin
    if plain ~ '[A-Za-z][-_+#0-9]|[#.][A-Za-z0-9]' then
        words := array(
            select symbol[1] from regexp_matches(
                lower(plain collate "C"),
                '(?<![a-z0-9/#.+_-])([a-z][a-z0-9]*(?:[-_.#][a-z0-9]+)+|[a-z]+(?:\+\+|#)|#[0-9]+|\.[a-z]+)', 'g'
            ) as symbol
            where length(symbol[1]) <= 80 and symbol[1] ~ '[0-9_+#]|^\.'
        );
    end if;
    if is_ascii then
        return strip(to_tsvector('english', plain)) || array_to_tsvector(words);
    end if;
    return strip(to_tsvector('english', regexp_replace(plain, unspaced, ' ', 'g'))) || array_to_tsvector(words || array(
        select substr(run[1], place, size)
        from regexp_matches(plain, unspaced, 'g') as run, generate_series(1, length(run[1])) as place,
             generate_series(1, 2) as size
        where size = 2 and place < length(run[1]) or size = 1 and (
            length(run[1]) = 1 or substr(run[1], place, 1) ~ '[\u3400-\u9fff]'
            or length(run[1]) = 2 and place = 1 and run[1] ~ '^[\uac00-\ud7af]'
        )
    ));
end $$;

update passages set words = search_words(case when kind <> 'turn' then text else coalesce(
    (select left(turns.text, 20000) from turns where (tenant, channel, id) = (passages.tenant, passages.channel, ref)), text
) end)
where octet_length(text) <> length(text) or length(text) = 2000 or text ~ '[A-Za-z][-_+#0-9]|[#.][A-Za-z0-9]';
