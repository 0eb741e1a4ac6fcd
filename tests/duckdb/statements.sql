-- Shapes that the random queries lack, on the small tables of join_tables.py. Each is compared with DuckDB.

-- Rows in brackets
SELECT id, (k, v) = (1, 2), (k, v) <> (v, k), (k, v) < (2, 3), (k, v) >= (v, k), (k, s) IS DISTINCT FROM (1, 's1') FROM a;
SELECT id FROM a WHERE (k, v) NOT IN ((1, 2), (3, NULL), (0, 4));
SELECT a.id, b.id FROM a JOIN b ON (a.k, a.s) = (b.k, b.s);
SELECT count(DISTINCT (k, s)) AS n FROM a;

-- Lists
SELECT id, 2 = ANY([k, v]) AS x, 1 < ALL(l) AS y, k = ANY(l) AS z FROM (SELECT *, if(id > 2, [id, v], NULL) AS l FROM a);
SELECT unnest([k, v]) AS e, count(*) AS n FROM a GROUP BY e;
SELECT unnest([k, v]) AS e, sum(id) AS n FROM a GROUP BY 1;
SELECT k, unnest(list(v)) AS e FROM a GROUP BY k;
SELECT id, unnest([k, v, id]) AS e, unnest(if(id > 2, [s], NULL)) AS f, generate_subscripts([k, v], 1) AS n FROM a;
SELECT id, ARRAY(SELECT b.id FROM b WHERE b.k = a.k ORDER BY b.id DESC) AS ids FROM a;
SELECT id, [id, k, v][2:] AS tail, [id, k, v][:2] AS head, s[1:1] AS first FROM a;

-- Subqueries that read a computed key
SELECT k + 1 AS y, (SELECT count(*) FROM b WHERE b.k = y) AS n FROM a GROUP BY y;
SELECT v % 2 AS odd FROM a GROUP BY v % 2 HAVING count(*) > (SELECT count(*) FROM c WHERE c.id = a.v % 2);

-- Aggregates of a CASE, which become a FILTER
SELECT k, sum(CASE WHEN v > 1 THEN x END) AS a, count(CASE WHEN v > 1 THEN 1 END) AS b, count(DISTINCT CASE WHEN v > 1 THEN s END) AS c FROM a GROUP BY k;
SELECT id, max(CASE WHEN v > 1 THEN s END) OVER (ORDER BY id ROWS 2 PRECEDING) AS m FROM a;
SELECT avg(seen) AS t, avg(born) AS d FROM c;

-- Moving quantiles
SELECT id, median(v) OVER (ORDER BY id) AS m, quantile_disc(s, 0.3) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS q FROM a;
SELECT id, quantile_cont(x, 0.25) FILTER (v > 0) OVER (ORDER BY id ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING) AS q FROM a;

-- Joins whose repeated rows count, and joins whose do not
SELECT DISTINCT a.v FROM a JOIN b ON a.k = b.k AND a.id <> b.id;
SELECT count(DISTINCT b.v) AS n, max(b.id) AS m FROM a JOIN b USING (k);
WITH pairs AS (SELECT a.k FROM a JOIN b ON a.k = b.k) SELECT count(*) AS n FROM pairs WHERE k IN (FROM pairs);
WITH pairs AS (SELECT a.k FROM a JOIN b ON a.k = b.k) SELECT id FROM c WHERE v IN (FROM pairs) AND id IN (SELECT k + 1 FROM pairs);

-- An outer join that a later inner join makes inner, and one that it does not
SELECT a.id, b.id, c.id FROM a LEFT JOIN b ON a.k = b.k, c WHERE c.v = b.v;
SELECT a.id, b.id, c.id FROM a LEFT JOIN b ON a.k = b.k, c WHERE c.v IS NOT DISTINCT FROM b.v;

-- Values of a held side that fail only in rows with no partner, or are NULL for rows with none
SELECT sum(y.text::BIGINT) AS n FROM range(5000) x(i) JOIN (VALUES (1, '7'), (9, 'nine')) y(k, text) ON x.i % 3 = y.k;
SELECT coalesce(y.text, 'none') AS text, count(*) AS n FROM range(5000) x(i) LEFT JOIN (VALUES (1, 'one')) y(k, text) ON x.i % 3 = y.k GROUP BY 1;

-- Recursions in and beside each other
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 4), s(n) AS (SELECT 1 UNION ALL SELECT s.n + 1 FROM s JOIN r USING (n)) SELECT * FROM s UNION ALL SELECT * FROM r;
WITH RECURSIVE r(n) AS (SELECT 0 UNION SELECT id FROM a WHERE id - 1 IN (FROM r)) SELECT * FROM r;

-- A table whose readers each want some of its rows, or all
WITH g AS (SELECT a.k, a.v, count(*) AS n FROM a JOIN b USING (k) GROUP BY ALL) SELECT x.k, y.k FROM g x, g y WHERE x.v < 2 AND x.n > 1 AND y.v IS NULL;
WITH g AS (SELECT a.k, b.v, count(*) AS n FROM a LEFT JOIN b USING (k) GROUP BY ALL) FROM g WHERE v > 3 UNION ALL FROM g WHERE v IS NULL;
WITH g AS (SELECT k, count(*) AS n FROM a GROUP BY k) FROM g WHERE k = 1 UNION ALL FROM g;

-- Operators
SELECT -2 ^ 2 AS a, 2 * 3 ^ 2 AS b, 2 ** 3 ** 2 AS c, 1 + 2 & 6 | 8 AS d, 1 << 2 + 1 AS e;
SELECT id, seen AT TIME ZONE 'Asia/Tokyo' AS instant, s SIMILAR TO 's[12]' AS is_low FROM b;
