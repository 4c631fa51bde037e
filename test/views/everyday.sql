-- Queries over the tables of test_queries.py. Those after the comment "full" need that mode.
SELECT * FROM people WHERE id > 2;
SELECT "Team ""A"" %s", 1, 'a%\' AS "x;y", NULL AS nothing FROM people;
SELECT FROM people;
SELECT count(*) FROM people, events;
SELECT to_char(born, 'YYYY "%Y" HH24') AS t, doc ->> 'k' AS k, tags[2], tags[1:1] AS some, (pair).a
    FROM people;
SELECT name !~~* 'P1%' AS a, name ^@ 'p' AS b, @ -id AS c, id # 3 AS d, log(id) AS e, 'x' = ANY
    (tags) AS f FROM people;
SELECT date_trunc('day', born) AS day, born::date, count(*), max(born) FROM people GROUP BY 1, 2;
SELECT upper(name) || '!' AS a, -id % 2 AS b, 5 - id % 2 AS c, count(*) FROM people GROUP BY name,
    id % 2, -id % 2;
SELECT pay::numeric(4,1), CASE WHEN id > 3 THEN 'a' END, sum(pay), avg(pay) FROM people GROUP BY 1,
    2;
SELECT p.id, p.name, count(e.kind) FROM people p LEFT JOIN events e ON person = id GROUP BY p.id;
SELECT mood, grade, min(mood) AS a, max(name) AS b, min(tags) AS c, count(pair) FROM people GROUP BY
    1, 2;
SELECT sum(big) AS a, avg(big) AS b, sum(took) AS c, avg(took) AS d, sum(cash) AS e, sum(amount) AS
    f FROM events;
SELECT code, sum(rate), avg(rate), stddev(id), bool_or(id > 9) FROM people GROUP BY code;
SELECT code, string_agg(name, ',' ORDER BY id DESC) AS a, array_agg(DISTINCT boss) FILTER (WHERE id
    > 2) AS b FROM people GROUP BY 1;
SELECT kind, percentile_cont(0.5) WITHIN GROUP (ORDER BY amount), count(DISTINCT (person, year))
    FROM events GROUP BY 1;
SELECT sum(10 / (id - 2)) FILTER (WHERE id <> 2), count(*) FILTER (WHERE id > 4) FROM people;
SELECT facts, cash, count(*) FROM events GROUP BY 1, 2;
SELECT e.kind, p.code, p.doc FROM events e LEFT JOIN people p ON p.id = e.person AND p.id > 3;
SELECT a.name, b.name AS boss FROM people a JOIN people b ON a.boss = b.id;
SELECT a.id, b.id AS other FROM people a JOIN people b ON a.name = b.name AND a.code = b.code AND
    a.tags = b.tags;
SELECT id, kind FROM people JOIN events ON amount BETWEEN id AND id + 1;
SELECT year, extract(year FROM born) AS y FROM (SELECT id + 2018.0 AS year, born FROM people) p FULL
    JOIN events USING (year);
SELECT j.* FROM (people NATURAL JOIN (SELECT person AS id, kind FROM events) e) AS j;
SELECT a FROM people AS p (a, b) WHERE b = 'p1' OR a IN (VALUES (2), (4));
SELECT id, label FROM people JOIN (VALUES (1, 'one'), (4, 'four')) AS v (id, label) USING (id);
SELECT a.id FROM people a, people b, people c, people d, people e, people f, people g WHERE a.id =
    b.id AND b.id = c.id AND c.boss = d.id AND d.id = e.id AND e.id = f.id AND f.id = g.id;
SELECT (SELECT count(*) FROM people) AS a, (SELECT max(amount) FROM events) AS b;
SELECT id FROM people WHERE pay > (SELECT avg(pay) FROM people) * 0.9;
SELECT id, (SELECT sum(amount) + (SELECT count(*) FROM people) FROM events WHERE person = id) AS s
    FROM people;
SELECT id, (SELECT count(*) + (SELECT count(*) FROM clicks) FROM others WHERE person = id) AS s FROM
    people;
SELECT id, ARRAY(SELECT kind FROM events WHERE person = id ORDER BY 1) AS kinds FROM people;
SELECT id, (SELECT avg(amount) FROM (SELECT amount FROM events WHERE person = id ORDER BY big LIMIT
    2) s) FROM people;
SELECT id FROM people p WHERE 2 IN (SELECT boss FROM people WHERE code = p.code UNION SELECT year
    FROM events WHERE person = p.id);
SELECT id FROM people WHERE EXISTS (SELECT 1 FROM events WHERE person = id GROUP BY kind HAVING
    count(*) > 1);
SELECT id, id IN (SELECT boss FROM people) AS leads FROM people;
SELECT code, count(*) FROM people p GROUP BY code HAVING count(*) IN (SELECT id FROM people WHERE
    code = p.code);
SELECT (SELECT max(kind) FROM events WHERE person = id) AS k, count(*) FROM people GROUP BY 1;
SELECT id FROM people UNION SELECT amount FROM events WHERE amount <> trunc(amount) UNION ALL SELECT
    7 ORDER BY 1 DESC LIMIT 4;
(SELECT person FROM events EXCEPT ALL SELECT id FROM people) INTERSECT ALL SELECT person FROM
    events;
SELECT id::numeric(4,1) FROM people EXCEPT ALL SELECT id::numeric(5,3) FROM people WHERE false;
SELECT code FROM people ORDER BY code FETCH FIRST 2 ROWS WITH TIES;
SELECT name FROM people ORDER BY "Team ""A"" %s" DESC, id LIMIT 3;
SELECT code, sum(id), rank() OVER w, lag(sum(id)) OVER (w ROWS 1 PRECEDING) FROM people GROUP BY
    code, boss WINDOW w AS (PARTITION BY code ORDER BY boss);
SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY mood ORDER BY id DESC) AS n FROM people) t
    WHERE n = 1;
SELECT id, sum((SELECT count(*) FROM events WHERE person = id)) OVER (PARTITION BY code) FROM
    people;
WITH t (k, n) AS MATERIALIZED (SELECT kind, count(*) FROM events GROUP BY 1) SELECT k FROM t WHERE n
    = (SELECT max(n) FROM t);
SELECT count(*) FROM people WHERE born <= date '2026-04-03' - interval '90' day
    AND substring(name FROM 1 FOR 1) IN ('p', 'q') AND id BETWEEN 0.06 - 0.01 AND 9;
SELECT count(*) FROM ONLY events WHERE kind <> 'now' /* not 'today' */;
SELECT kind, count(*) FROM clicks GROUP BY 1;
-- full
SELECT id, unnest(tags) FROM people;
SELECT id, kind FROM people, LATERAL (SELECT kind FROM events WHERE person = id ORDER BY big LIMIT
    1) e;
SELECT code, mood, count(*) FROM people GROUP BY ROLLUP (1, 2);
WITH RECURSIVE r AS (SELECT id FROM people WHERE id = 1 UNION SELECT p.id FROM people p JOIN r ON
    p.boss = r.id) TABLE r;
