//! Queries that are refused, and the limits below which they are not.

use bitsift_table::{Error, Index};

use crate::{assert_mentions, index, rows, try_cells};

fn flights() -> Index {
    index("carrier,dep_delay,day\nUA,5,2013-01-01\nAA,70,2013-01-02\n")
}

#[test]
fn mistakes_are_named() {
    let index = flights();
    for (sql, parts) in [
        ("SELECT dep_dealy FROM t", &["dep_dealy", "did you mean \"dep_delay\""][..]),
        ("SELECT * FROM t WHERE carrier = \"UA\"", &["single quotes"]),
        ("SELECT * FROM planes", &["no table planes", "\"data\""]),
        ("SELECT * FROM t WHERE dep_delay > 'soon'", &["dep_delay is bigint", "'soon'"]),
        ("SELECT * FROM t WHERE dep_delay = '1.5'", &["'1.5'"]),
        ("SELECT * FROM t WHERE carrier IN ('UA', 7)", &["carrier is text", "7"]),
        ("SELECT * FROM t WHERE day = 20130101", &["day is date", "20130101"]),
        ("SELECT * FROM t WHERE day = '01/02/2013'", &["01/02/2013"]),
        ("SELECT * FROM t WHERE day < DATE '2013-02-30'", &["2013-02-30"]),
        ("SELECT * FROM t WHERE dep_delay LIKE '7%'", &["LIKE needs text"]),
        ("SELECT * FROM t WHERE carrier", &["carrier is text", "condition"]),
        ("SELECT * FROM t WHERE count(*) > 1", &["count"]),
        ("SELECT sum(carrier) FROM t", &["sum needs numbers"]),
        ("SELECT carrier, count(*) FROM t", &["carrier must be in GROUP BY"]),
        ("SELECT DISTINCT carrier FROM t ORDER BY day", &["DISTINCT ordered by"]),
        ("SELECT carrier FROM t ORDER BY 2", &["ORDER BY 2"]),
        ("SELECT * FROM t WHERE day = 2013-01-01", &["'2013-01-01'"]),
        ("SELECT * FROM t LIMIT -1", &["LIMIT", "-1"]),
        ("SELECT * FROM t WHERE", &["cannot be parsed"]),
        ("SELECT * FROM t; SELECT * FROM t", &["end of the statement"]),
    ] {
        assert_mentions(index.query(sql).unwrap_err(), parts);
    }
    assert_mentions(index.count("true GROUP BY carrier").unwrap_err(), &["GROUP"]);
}

#[test]
fn no_clause_is_ignored() {
    let index = flights();
    for (sql, construct) in [
        ("SELECT * FROM t JOIN t u ON true", "JOIN"),
        ("SELECT * FROM t, t u", "JOIN"),
        ("WITH u AS (FROM t) SELECT * FROM u", "WITH"),
        ("SELECT * FROM t UNION SELECT * FROM t", "UNION"),
        ("SELECT * FROM (SELECT * FROM t)", "subquery"),
        ("SELECT * FROM t WHERE day IN (SELECT day FROM t)", "subquery"),
        ("SELECT * FROM t TABLESAMPLE (1 PERCENT)", "TABLESAMPLE"),
        ("SELECT * FROM t QUALIFY true", "QUALIFY"),
        ("SELECT * FROM t FETCH FIRST 1 ROWS ONLY", "FETCH"),
        ("SELECT * EXCLUDE (day) FROM t", "EXCLUDE"),
        ("SELECT DISTINCT ON (day) carrier FROM t", "DISTINCT ON"),
        ("SELECT count(*) FROM t HAVING count(*) > 5", "HAVING"),
        ("SELECT count(*) FROM t GROUP BY ROLLUP (day)", "ROLLUP"),
        ("SELECT count(*) FILTER (WHERE false) FROM t", "FILTER"),
        ("SELECT count(*) OVER () FROM t", "OVER"),
        ("SELECT sum(DISTINCT dep_delay) FROM t", "DISTINCT"),
        ("SELECT lower(carrier) FROM t", "function lower"),
        ("SELECT * FROM t WHERE dep_delay + 1 > 2", "operator +"),
        ("SELECT * FROM t WHERE dep_delay > dep_delay", "column with another"),
        ("SELECT * FROM t ORDER BY carrier COLLATE nocase", "COLLATE"),
        ("DROP TABLE t", "DROP"),
    ] {
        let error = index.query(sql).unwrap_err();
        assert!(matches!(error, Error::Unsupported(_)), "{sql}: {error}");
        assert_mentions(error, &[construct]);
    }
}

#[test]
fn long_lists_and_chains_are_within_the_limits() {
    let index = flights();
    let joined = |count, item: fn(usize) -> String, word| {
        (0..count).map(item).collect::<Vec<_>>().join(word)
    };
    let numbers = joined(100_000, |n| (2 * n).to_string(), ",");
    assert_eq!(index.count(&format!("dep_delay IN ({numbers})")).unwrap(), 1);
    let pairs = joined(20_000, |n| format!("dep_delay = {n} AND carrier = 'UA'"), " OR ");
    assert_eq!(index.count(&pairs).unwrap(), 1);
    assert_mentions(index.count(&format!("{pairs} OR")).unwrap_err(), &["cannot be parsed"]);

    let nested = |depth: usize| {
        let opening = |level| ["carrier <> 'x' AND (", "dep_delay = 5 OR ("][level % 2];
        (0..depth).map(opening).collect::<String>() + "day IS NULL" + &")".repeat(depth)
    };
    assert_eq!(index.count(&nested(255)).unwrap(), 1);
    for too_deep in [nested(100_000), "NOT ".repeat(100_000) + "true", "- ".repeat(100_000) + "1"] {
        assert_mentions(index.count(&too_deep).unwrap_err(), &["256 levels"]);
    }
    assert_mentions(
        index.count(&joined(50_000, |_| "1".into(), "+")).unwrap_err(),
        &["operator +"],
    );
}

#[test]
fn a_query_stays_within_its_memory() {
    let numbers: String =
        (0..200_000u64).map(|row| format!("{}\n", row * 2_654_435_761 % (1 << 40))).collect();
    let index = index(format!("n\n{numbers}")).with_memory(1 << 20);
    for sql in [
        "SELECT n FROM t ORDER BY n",
        "SELECT n, count(*) FROM t GROUP BY n",
        "SELECT count(DISTINCT n) FROM t",
    ] {
        assert_mentions(try_cells(&index, sql).unwrap_err(), &["1.0 MiB", "--memory"]);
    }
    assert_eq!(rows(&index, "SELECT n FROM t").len(), 200_000);
    assert_eq!(rows(&index, "SELECT n FROM t ORDER BY n LIMIT 1"), ["0"]);
}
