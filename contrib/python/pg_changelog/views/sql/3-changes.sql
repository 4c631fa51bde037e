-- Collects a batch's changes, once for each source. A row has the weight `w`: 1 if it came and -1
-- if it went. The two rows of an update also have the ids of the `changed` columns.

-- The statement that copies changes of one member of a source, or NULL if its columns do not fit.
-- A column that is known to be gone gets a NULL that no domain can refuse.
CREATE FUNCTION changelog.view_capture_sql(source int, member regclass, operation text, rows text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    template regclass := changelog.view_template(source);
    fits bool; selected text; olds text; news text; differences text;
BEGIN
    SELECT bool_and(c.number IS NULL OR m.attname IS NOT NULL),
           string_agg(format(', %s AS c%s', coalesce(quote_ident(m.attname),
                             format('(NULL::%s).c%s', template, c.id)), c.id),
                      '' ORDER BY t.attnum),
           string_agg(', o.c' || c.id, '' ORDER BY t.attnum),
           string_agg(', n.c' || c.id, '' ORDER BY t.attnum),
           string_agg(format('CASE WHEN record_image_ne(ROW(o.c%1$s), ROW(n.c%1$s)) THEN %1$s END',
                             c.id), ', ')
    INTO fits, selected, olds, news, differences
    FROM changelog.view_columns AS c JOIN changelog.view_sources AS s ON s.id = c.source
    JOIN pg_attribute AS t ON t.attrelid = template AND t.attname = 'c' || c.id
    LEFT JOIN pg_attribute AS r ON r.attrelid = s.relation AND r.attnum = c.number
    LEFT JOIN pg_attribute AS m ON m.attrelid = member AND m.attname = r.attname
        AND (m.atttypid, m.atttypmod) = (t.atttypid, t.atttypmod)
    WHERE c.source = view_capture_sql.source;
    IF NOT fits THEN
        RETURN NULL;
    ELSIF operation <> 'UPDATE' THEN
        RETURN format('INSERT INTO %s SELECT %s, NULL%s FROM %s', changelog.view_changes(source),
                      CASE operation WHEN 'INSERT' THEN 1 ELSE -1 END, selected, rows);
    END IF;
    -- Old and new rows come in the same order. Any other pairing would be right too, only slower.
    RETURN format(
        'INSERT INTO %1$s SELECT pair.* '
        'FROM (SELECT row_number() OVER () AS i%2$s FROM old_rows) AS o '
        'JOIN (SELECT row_number() OVER () AS i%2$s FROM new_rows) AS n USING (i), '
        'LATERAL (SELECT array_remove(ARRAY[%3$s]::int[], NULL) OFFSET 0) AS d (changed), '
        'LATERAL (SELECT -1, d.changed%4$s UNION ALL SELECT 1, d.changed%5$s) AS pair '
        'WHERE cardinality(d.changed) > 0',
        changelog.view_changes(source), selected, differences, olds, news);
END $$;

CREATE FUNCTION changelog.view_capture() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    source int := TG_ARGV[0];
    sql text := changelog.view_capture_sql(
        source, TG_RELID, TG_OP, CASE TG_OP WHEN 'INSERT' THEN 'new_rows' ELSE 'old_rows' END);
BEGIN
    -- A statement on a partitioned table may show rows of a partition that is not yet followed.
    IF sql IS NULL OR EXISTS (
        SELECT FROM changelog.view_sources, pg_class AS c
        WHERE id = source AND c.oid = TG_RELID
          AND CASE WHEN relkind = 'p' THEN members <> changelog.view_members(relation, is_only) END)
    THEN
        INSERT INTO changelog.view_marks VALUES (source);
    ELSE
        EXECUTE sql;
    END IF;
    RETURN NULL;
END $$;

-- Anyone else who writes to a source leaves a mark, and its stream tables are then recomputed.
CREATE FUNCTION changelog.view_mark() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO changelog.view_marks VALUES (TG_ARGV[0]::int);
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION changelog.view_mark FROM PUBLIC;

-- What the planner believes that a source holds.
CREATE FUNCTION changelog.view_source_rows(source int) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(greatest(reltuples, 0)), 0) FROM changelog.view_sources, pg_class
            WHERE id = source AND oid = ANY (members) AND relkind = 'r');
END $$;

-- Counts a source's changes by their changed columns.
CREATE FUNCTION changelog.view_count_changes(source int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    counts jsonb;
BEGIN
    EXECUTE format('SELECT coalesce(jsonb_agg(x), ''[]'') FROM '
                   '(SELECT changed, w, count(*) AS amount FROM %s GROUP BY 1, 2) AS x',
                   changelog.view_changes(source)) INTO counts;
    RETURN counts;
END $$;

-- Tells the planner the size of a table of changes, and for a large one what its columns hold.
CREATE FUNCTION changelog.view_analyze(changes text, amount numeric) RETURNS void
LANGUAGE plpgsql SET default_statistics_target = 2 AS $$
BEGIN
    EXECUTE 'ANALYZE ' || changes || CASE WHEN amount < 200 THEN ' (w)' ELSE '' END;
END $$;

-- Readies a source's changes for the joins, and counts them again. If much of the table went and
-- came, as in a reload, the rows that did both cancel out first.
CREATE FUNCTION changelog.view_ready_changes(source int, counts jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    deleted numeric; inserted numeric; total numeric; columns text;
BEGIN
    SELECT sum(amount) FILTER (WHERE changed IS NULL AND w < 0),
           sum(amount) FILTER (WHERE changed IS NULL AND w > 0), sum(amount)
    INTO deleted, inserted, total
    FROM jsonb_to_recordset(counts) AS x (changed int[], w int, amount bigint);
    IF inserted > 0 AND deleted > changelog.view_source_rows(source) / 10 THEN
        SELECT string_agg(', ' || attname, '' ORDER BY attnum) INTO columns FROM pg_attribute
        WHERE attrelid = changelog.view_template(source) AND attnum > 2 AND NOT attisdropped;
        EXECUTE format(
            'WITH gone AS (DELETE FROM %1$s WHERE changed IS NULL '
            ' RETURNING *, ROW(0%2$s)::text COLLATE "C" AS image) '
            'INSERT INTO %1$s SELECT sign(net), NULL%2$s FROM (SELECT DISTINCT ON (image) *, '
            ' sum(w) OVER (PARTITION BY image)::bigint AS net FROM gone) AS x, '
            ' generate_series(1, abs(net))', changelog.view_changes(source), columns);
        counts := changelog.view_count_changes(source);
    END IF;
    IF total > 0 THEN
        PERFORM changelog.view_analyze(changelog.view_changes(source), total);
    END IF;
    RETURN counts;
END $$;

-- Nothing vacuums a temporary table, and TRUNCATE is too slow for every small batch.
CREATE FUNCTION changelog.view_clear(changes regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE CASE WHEN pg_table_size(changes) > 128 * 1024 THEN 'TRUNCATE ' ELSE 'DELETE FROM ' END
        || changes;
END $$;
