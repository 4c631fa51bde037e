-- Brings the stream tables up to date at the end of a batch. Apply calls begin_views first, and
-- refresh_views last.

CREATE FUNCTION changelog.view_make_changes() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    source int;
BEGIN
    FOR source IN SELECT id FROM changelog.view_sources LOOP
        EXECUTE format('CREATE TABLE %s (LIKE %s)', changelog.view_changes(source),
                       changelog.view_template(source));
    END LOOP;
END $$;

-- Temporary tables are also made anew each day, since old ones keep the server from freezing rows.
CREATE FUNCTION changelog.begin_views() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wanted text := (SELECT generation || ' ' || current_date FROM changelog.view_format);
BEGIN
    PERFORM set_config('changelog.applying', 'on', true);
    IF current_setting('changelog.generation', true) IS DISTINCT FROM wanted THEN
        DISCARD TEMP;
        PERFORM changelog.view_make_changes();
        PERFORM changelog.view_bind(), set_config('changelog.generation', wanted, false);
    END IF;
END $$;

CREATE FUNCTION changelog.view_require(holds bool) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN
        RAISE 'a row that was to be removed is not stored';
    END IF;
END $$;

-- Why a stream table cannot be computed, or NULL.
CREATE FUNCTION changelog.view_obstacle(v changelog.views) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    found text := (
        SELECT coalesce(s.problem, min(c.problem), 'it reads ' || u.name
                        || CASE WHEN u.cause IS NOT NULL THEN ', which is broken' END)
        FROM changelog.view_inputs AS i JOIN changelog.view_sources AS s ON s.id = i.source
        LEFT JOIN changelog.view_columns AS c ON c.id = ANY (i.columns)
        LEFT JOIN changelog.views AS u ON u.id = s.upstream
        WHERE i.view = v.id GROUP BY s.id, u.id ORDER BY 1 LIMIT 1);
    query regclass := changelog.view_query(v.id);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = v.relation) THEN
        RETURN 'its view was dropped without changelog-views';
    ELSIF found IS NOT NULL THEN
        RETURN found;
    ELSIF query IS NULL THEN
        RETURN 'its query is no longer valid';
    ELSIF v.is_stale THEN
        -- A table or column that has taken another's place must be the one that the query names.
        IF changelog.view_types(query) <> changelog.view_types(v.relation) OR EXISTS (
            SELECT s.relation::oid, c.number FROM changelog.view_inputs AS i
            JOIN changelog.view_sources AS s ON s.id = i.source
            JOIN changelog.view_columns AS c ON c.id = ANY (i.columns) WHERE i.view = v.id
            EXCEPT SELECT * FROM changelog.view_reads(query))
        THEN
            RETURN 'its query now means other columns';
        END IF;
    END IF;
    RETURN NULL;
END $$;

-- Statistics from before a load would mislead the planner.
CREATE FUNCTION changelog.view_analyze_sources(id int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    member regclass;
BEGIN
    FOR member IN SELECT DISTINCT unnest(members) FROM changelog.view_sources AS s
        JOIN pg_class AS c ON c.oid = s.relation JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE s.id IN (SELECT source FROM changelog.view_inputs
                       WHERE view = view_analyze_sources.id)
          AND (NOT EXISTS (SELECT FROM pg_stats
                           WHERE schemaname = nspname AND tablename = c.relname)
               OR EXISTS (SELECT FROM pg_class AS m WHERE m.oid = ANY (members) AND relkind = 'r'
                          AND pg_relation_size(m.oid) > 2 * 8192::int8 * relpages))
    LOOP
        EXECUTE 'ANALYZE ' || member;
    END LOOP;
END $$;

-- Computes a stream table from its sources. The first time, each table gets its indexes once it is
-- filled.
CREATE FUNCTION changelog.view_recompute(id int, is_first bool) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    inputs text := changelog.view_inputs_clause(id, false);
    statement text;
BEGIN
    PERFORM changelog.view_analyze_sources(id);
    FOR statement IN SELECT sql FROM changelog.view_steps
        WHERE view = id AND (phase = 'full' OR is_first AND phase = 'index') ORDER BY number
    LOOP
        EXECUTE changelog.view_statement(inputs, statement);
    END LOOP;
END $$;

CREATE FUNCTION changelog.view_make_scratch(id int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    step changelog.view_steps;
BEGIN
    FOR step IN SELECT * FROM changelog.view_steps
        WHERE view = id AND phase = 'scratch' AND to_regclass(fills) IS NULL
    LOOP
        EXECUTE format('CREATE TABLE %s AS %s WITH NO DATA', step.fills,
                       changelog.view_statement(changelog.view_inputs_clause(id, false), step.sql));
    END LOOP;
END $$;

-- Runs each step whose inputs all have changes. `filled` begins with the aliases of those sources.
CREATE FUNCTION changelog.view_follow(id int, filled text[]) RETURNS void LANGUAGE plpgsql
SET random_page_cost = 1.1 SET enable_seqscan = on SET enable_bitmapscan = on
SET from_collapse_limit = 12 SET join_collapse_limit = 12 AS $$
DECLARE
    inputs text := changelog.view_inputs_clause(id, true);
    step changelog.view_steps; amount bigint; filling text; gathered bigint;
    used text[] := '{}';
BEGIN
    PERFORM changelog.view_make_scratch(id);
    FOR step IN SELECT * FROM changelog.view_steps
        WHERE view = id AND phase = 'delta' ORDER BY number
    LOOP
        CONTINUE WHEN NOT step.needs <@ filled;
        IF filling <> coalesce(step.fills, '') THEN
            PERFORM changelog.view_analyze(filling, gathered);
            filling := NULL;
        END IF;
        PERFORM set_config('enable_seqscan', (NOT step.by_index)::text, true),
                set_config('enable_bitmapscan', (NOT step.by_index)::text, true);
        EXECUTE changelog.view_statement(inputs, step.sql);
        GET DIAGNOSTICS amount := ROW_COUNT;
        CONTINUE WHEN amount = 0 OR step.fills IS NULL;
        IF filling IS NULL THEN
            filling := step.fills;
            gathered := 0;
            filled := filled || filling;
            used := used || filling;
        END IF;
        gathered := gathered + amount;
    END LOOP;
    PERFORM changelog.view_clear(unnest(used)::regclass);
END $$;

-- By input, how many changes concern a column that it reads. `counts` has them by source.
CREATE FUNCTION changelog.view_amounts(id int, counts jsonb)
RETURNS TABLE (alias text, source int, amount numeric) LANGUAGE sql STABLE AS $$
    SELECT alias, source, sum(x.amount) FROM changelog.view_inputs,
        jsonb_to_recordset(counts -> source::text) AS x (changed int[], amount bigint)
    WHERE view = id AND coalesce(changed && columns, true) GROUP BY 1, 2
$$;

-- Without `filled` it recomputes. A delta joins old rows with new ones, which may raise an error
-- that the query does not, so only a failure to recompute breaks a stream table.
CREATE FUNCTION changelog.view_update(v changelog.views, filled text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    before jsonb := changelog.view_swap_settings(v.settings);
    delta_failure text; failure text; took interval;
BEGIN
    IF filled IS NOT NULL THEN
        BEGIN
            PERFORM changelog.view_follow(v.id, filled);
        EXCEPTION WHEN OTHERS THEN
            delta_failure := SQLERRM;
            filled := NULL;
        END;
    END IF;
    IF filled IS NULL THEN
        BEGIN
            PERFORM changelog.view_recompute(v.id, false);
        EXCEPTION WHEN OTHERS THEN
            failure := SQLERRM;
        END;
    END IF;
    PERFORM changelog.view_swap_settings(before);
    IF delta_failure IS NOT NULL AND failure IS NULL THEN
        RAISE WARNING 'stream table % was recomputed, because its delta failed: %', v.name,
            delta_failure;
    END IF;
    took := clock_timestamp() - began;
    UPDATE changelog.views SET refreshes = refreshes + 1,
        recomputes = recomputes + (filled IS NULL)::int,
        seconds = seconds + extract(epoch FROM took), is_stale = false, cause = failure,
        -- Tries that fail take at most a tenth of apply's time, unless they are quick.
        retry_at = CASE WHEN failure IS NOT NULL
                        THEN clock_timestamp() + 10 * took - interval '2 s' END
    WHERE id = v.id;
END $$;

-- Past this, following the changes takes longer than starting afresh.
CREATE FUNCTION changelog.view_is_flooded(id int, counts jsonb) RETURNS bool
LANGUAGE plpgsql STABLE AS $$
DECLARE
    changes numeric := (SELECT sum(amount) FROM changelog.view_amounts(id, counts));
BEGIN
    RETURN changes > 10000 AND changes > (
        SELECT sum(changelog.view_source_rows(source)) / 4
        FROM changelog.view_inputs WHERE view = id);
END $$;

-- Stream tables come in the order of their creation, so each comes after those that it reads.
CREATE FUNCTION changelog.refresh_views() RETURNS TABLE (view int, name text, cause text)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    v changelog.views; obstacle text; one int; filled text[];
    counts jsonb := '{}';
    readied int[] := '{}';
BEGIN
    PERFORM changelog.view_bind();
    FOR v IN SELECT * FROM changelog.views ORDER BY id LOOP
        FOR one IN DELETE FROM changelog.view_marks RETURNING source LOOP
            PERFORM changelog.view_outdate(one);
        END LOOP;
        SELECT * INTO v FROM changelog.views WHERE id = v.id;
        UPDATE changelog.views SET name = relation FROM pg_class
        WHERE id = v.id AND oid = relation AND name <> relation::text;
        obstacle := changelog.view_obstacle(v);
        IF obstacle IS NOT NULL THEN
            UPDATE changelog.views SET cause = obstacle, retry_at = NULL, is_stale = true
            WHERE id = v.id AND cause IS DISTINCT FROM obstacle;
            CONTINUE;
        END IF;
        FOR one IN SELECT DISTINCT source FROM changelog.view_inputs
            WHERE view = v.id AND NOT counts ? source::text
        LOOP
            counts := counts || jsonb_build_object(one, changelog.view_count_changes(one));
        END LOOP;
        v.is_stale := v.is_stale OR changelog.view_is_flooded(v.id, counts);
        FOR one IN SELECT DISTINCT source FROM changelog.view_amounts(v.id, counts)
            WHERE source <> ALL (readied) AND NOT v.is_stale
        LOOP
            counts := counts || jsonb_build_object(
                one, changelog.view_ready_changes(one, counts -> one::text));
            readied := readied || one;
        END LOOP;
        SELECT array_agg(alias) INTO filled FROM changelog.view_amounts(v.id, counts);
        IF v.retry_at > clock_timestamp() THEN
            UPDATE changelog.views SET is_stale = true
            WHERE id = v.id AND NOT is_stale AND (v.is_stale OR filled IS NOT NULL);
        ELSIF v.is_stale OR v.retry_at < clock_timestamp() - interval '1 min' THEN
            PERFORM changelog.view_update(v, NULL);
        ELSIF filled IS NOT NULL THEN
            PERFORM changelog.view_update(
                v, CASE WHEN v.mode = 'differential' AND v.cause IS NULL THEN filled END);
        END IF;
    END LOOP;
    PERFORM changelog.view_clear(changelog.view_changes(id)::regclass) FROM changelog.view_sources
    WHERE counts -> id::text IS DISTINCT FROM '[]' OR id = ANY (readied);
    RETURN QUERY SELECT id, name, cause FROM changelog.views WHERE cause IS NOT NULL ORDER BY id;
END $$;
