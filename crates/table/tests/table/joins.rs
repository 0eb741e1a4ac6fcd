//! Joins, against nested loops; and what the statements over several tables may cost.

use bitsift_table::Index;

use crate::{assert_mentions, index, rows, try_cells};

type Row = [Option<i64>; 2];
type Condition = fn(&Row, &Row) -> bool;

fn values(table: &[Row]) -> String {
    let cell = |it: Option<i64>| it.map_or("NULL::BIGINT".into(), |it| it.to_string());
    let rows: Vec<_> = table.iter().map(|row| format!("({})", row.map(cell).join(", "))).collect();
    format!("(VALUES {})", rows.join(", "))
}

fn shown(cells: &[Option<i64>]) -> String {
    let cell = |it: &Option<i64>| it.map_or("NULL".into(), |it| it.to_string());
    cells.iter().map(cell).collect::<Vec<_>>().join("|")
}

fn nested_loops(kind: &str, left: &[Row], right: &[Row], on: Condition) -> Vec<String> {
    let mut joined = Vec::new();
    for a in left {
        let matches: Vec<&Row> = right.iter().filter(|b| on(a, b)).collect();
        match (kind, matches.is_empty()) {
            ("SEMI", false) | ("ANTI", true) => joined.push(shown(a)),
            ("SEMI" | "ANTI", _) => {}
            ("LEFT" | "FULL", true) => joined.push(shown(&[*a, [None; 2]].concat())),
            _ => joined.extend(matches.iter().map(|&b| shown(&[*a, *b].concat()))),
        }
    }
    let alone =
        right.iter().filter(|b| matches!(kind, "RIGHT" | "FULL") && !left.iter().any(|a| on(a, b)));
    joined.extend(alone.map(|b| shown(&[[None; 2], *b].concat())));
    joined.sort();
    joined
}

#[test]
fn each_kind_of_join_agrees_with_nested_loops() {
    let conditions: [(&str, Condition); 4] = [
        ("t.k = u.k", |a, b| a[0].is_some() && a[0] == b[0]),
        ("t.k IS NOT DISTINCT FROM u.k AND t.v = u.v", |a, b| a[1].is_some() && a == b),
        ("t.k = u.k AND t.v < u.v", |a, b| a[0].and(a[1]).is_some() && a[0] == b[0] && a[1] < b[1]),
        ("t.v < u.k", |a, b| a[1].is_some() && a[1] < b[0]),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        // Either side may be the smaller one, which is held.
        let [left, right] = [0, 1].map(|_| {
            let count = [1, 4, 30][rng.usize(..3)];
            let random =
                (0..count).map(|_| [0, 1].map(|_| Some(rng.i64(0..6)).filter(|&it| it > 0)));
            random.chain([[Some(1); 2]]).collect::<Vec<Row>>()
        });
        let table = index(format!(
            "k|v\n{}\n",
            left.iter().map(|it| shown(it)).collect::<Vec<_>>().join("\n")
        ));
        for kind in ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"] {
            for (condition, holds) in conditions {
                let sql = format!("FROM t {kind} JOIN {} u(k, v) ON {condition}", values(&right));
                let mut found = rows(&table, &sql);
                found.sort();
                assert_eq!(found, nested_loops(kind, &left, &right, holds), "{sql} on {left:?}");
            }
        }
    }
}

fn numbers() -> Index {
    index("n\n1\n2\n3\n")
}

#[test]
fn an_equality_is_joined_before_a_product_whatever_the_text_says() {
    let sql =
        "EXPLAIN FROM range(9) a(i), range(9) b(i), range(99) c(i) WHERE a.i = c.i AND b.i = c.i";
    let plan = rows(&numbers(), sql).join("\n");
    assert_eq!(
        (plan.matches("inner join on").count(), plan.contains("all pairs")),
        (2, false),
        "{plan}"
    );
}

#[test]
fn only_the_smaller_side_of_a_join_is_held() {
    let table = numbers().with_memory(16 << 20);
    for kind in ["LEFT", "FULL"] {
        let sql = format!(
            "SELECT count(*), sum(y.i) FROM range(11) x(i) {kind} JOIN range(2000000) y(i) ON x.i = y.i % 10"
        );
        assert_eq!(rows(&table, &sql), ["2000001|1999999000000"]);
    }
    let pairs = table.query("FROM range(3000) x(i), range(1000) y(i)").unwrap();
    assert_eq!(pairs.map(|batch| batch.unwrap().rows()).sum::<usize>(), 3_000_000);
    let both_large = "SELECT count(*) FROM range(3000000) x(i) JOIN range(3000000) y(i) USING (i)";
    assert_eq!(rows(&table, both_large), ["3000000"]);
}

#[test]
fn an_error_late_in_a_long_product_is_not_lost() {
    let sql = "SELECT if(x.i = 2999, 'late', '1')::BIGINT FROM range(3000) x(i), range(100) y(i)";
    assert_mentions(try_cells(&numbers(), sql).unwrap_err(), &["late"]);
}

#[test]
fn random_is_drawn_once_for_each_row() {
    for (sql, count) in [
        (
            "SELECT count(DISTINCT x) FROM (SELECT 1 AS k FROM range(100)), LATERAL (SELECT k + random() AS x)",
            "100",
        ),
        (
            "SELECT count(DISTINCT (SELECT n FROM t WHERE n >= k ORDER BY random() LIMIT 1)) FROM (SELECT 1 AS k FROM range(200))",
            "3",
        ),
        ("WITH r AS (SELECT random() AS x FROM t) SELECT count(*) FROM r JOIN r s USING (x)", "3"),
        ("SELECT count(DISTINCT random()) FROM t a JOIN t b ON a.n <= b.n", "6"),
        (
            "WITH RECURSIVE r(n, x) AS (SELECT 1, random() UNION ALL SELECT n + 1, random() FROM r WHERE n < 3), \
             s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 2) \
             SELECT count(DISTINCT x) FROM (SELECT x FROM r UNION ALL SELECT NULL FROM s UNION ALL SELECT x FROM r)",
            "3",
        ),
    ] {
        assert_eq!(rows(&numbers(), sql), [count], "{sql}");
    }
}

#[test]
fn unnest_keeps_the_rows_that_it_is_joined_to() {
    assert_eq!(
        rows(
            &numbers(),
            "SELECT count(name) FROM t, (show_tables() CROSS JOIN unnest([1, 2]) u(e))"
        ),
        ["6"]
    );
}

#[test]
fn what_is_beyond_a_limit_or_would_be_rough_is_refused() {
    let each = |count: usize, item: fn(usize) -> String, between| {
        (0..count).map(item).collect::<Vec<_>>().join(between)
    };
    let nested =
        each(30, |at| format!("(SELECT count(*) FROM t y WHERE y.n > x.n + {at}) >= 0"), " AND ");
    for (sql, words) in [
        (format!("FROM {}", each(257, |at| format!("t a{at}"), ", ")), "256 tables"),
        (format!("SELECT count(*) FROM t GROUP BY CUBE ({})", each(13, |at| format!("n + {at}"), ", ")), "4096 grouping sets"),
        (format!("SELECT (SELECT count(*) FROM t x WHERE x.n > a.n AND {nested}) FROM t a"), "nested subqueries"),
        ("SELECT (SELECT n FROM t WHERE n > a.n) FROM t a".into(), "more than one row"),
        ("SELECT (SELECT sum(a.n)) FROM t a".into(), "only columns of the query around it"),
        ("FROM t a FULL JOIN LATERAL (FROM t b WHERE b.n = a.n) ON true".into(), "FULL JOIN"),
        ("SELECT (SELECT max(DATE '2024-02-01' + i) FROM t WHERE n > 0) FROM (SELECT INTERVAL 1 MONTH AS i)".into(), "query around it"),
        ("SELECT (SELECT DATE '2024-02-01' + i) FROM (SELECT to_months(n) AS i FROM t)".into(), "an interval"),
    ] {
        assert_mentions(try_cells(&numbers(), &sql).unwrap_err(), &[words]);
    }
}

#[test]
fn an_error_points_at_its_place() {
    let sql = "SELECT n\nFROM t WHERE nn > 1";
    let described = numbers().query(sql).unwrap_err().describe_in(sql).to_string();
    let lines: Vec<&str> = described.lines().collect();
    let [.., text, carets] = lines[..] else { panic!("{described}") };
    assert_eq!(
        (carets.find('^'), carets.matches('^').count()),
        (text.find("nn"), 2),
        "{described}"
    );
}
