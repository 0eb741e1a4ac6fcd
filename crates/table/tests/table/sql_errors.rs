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
        ("SELECT * FROM planes", &["no table planes", "t or data"]),
        ("SELECT * FROM t WHERE dep_delay > 'soon'", &["dep_delay", "bigint", "'soon'"]),
        ("SELECT * FROM t WHERE dep_delay = '1.5'", &["'1.5'"]),
        ("SELECT * FROM t WHERE carrier IN ('UA', 7)", &["carrier", "text", "7"]),
        ("SELECT * FROM t WHERE day = 20130101", &["day", "date", "20130101"]),
        ("SELECT * FROM t WHERE day = '01/02/2013'", &["01/02/2013"]),
        ("SELECT * FROM t WHERE day < DATE '2013-02-30'", &["2013-02-30"]),
        ("SELECT * FROM t WHERE dep_delay LIKE '7%'", &["LIKE takes (text", "bigint"]),
        ("SELECT * FROM t WHERE carrier", &["carrier", "text is no condition"]),
        ("SELECT * FROM t WHERE count(*) > 1", &["count"]),
        ("SELECT sum(carrier) FROM t", &["sum needs numbers"]),
        ("SELECT carrier, count(*) FROM t", &["carrier must be in GROUP BY"]),
        ("SELECT DISTINCT carrier FROM t ORDER BY day", &["day must be in SELECT DISTINCT"]),
        ("SELECT carrier FROM t ORDER BY 2", &["ORDER BY 2"]),
        ("SELECT * FROM t WHERE day = 2013-01-01", &["'2013-01-01'"]),
        ("SELECT carrier + 1 FROM t", &["text + bigint"]),
        ("SELECT lower(day) FROM t", &["lower takes (text), not (date)"]),
        ("SELECT sum(count(*)) FROM t", &["another aggregate"]),
        ("SELECT count(*) AS n FROM t WHERE n > 1", &["HAVING"]),
        ("SELECT coalesce(day, dep_delay) FROM t", &["date", "bigint", "CAST"]),
        ("SELECT quantile(day, 2) FROM t", &["from 0 to 1"]),
        ("SELECT regexp_matches(carrier, '(') FROM t", &["'('", "unclosed"]),
        ("SELECT list_contains(carrier, 'U') FROM t", &["`tags`"]),
        ("SELECT unnest(carrier) FROM t", &["unnest takes a list", "text"]),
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
        ("SELECT * FROM t FOR UPDATE", "FOR"),
        ("DELETE FROM t RETURNING day", "RETURNING"),
        ("SELECT * FROM t ORDER BY carrier COLLATE nocase", "COLLATE"),
        ("SELECT soundex(carrier) FROM t", "function soundex"),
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
    let sum = joined(990, |n| ["dep_delay", "rowid"][n % 2].into(), " + ");
    assert_eq!(rows(&index, &format!("SELECT max({sum}) FROM t WHERE {sum} > 0")), ["35145"]);
    let doubled = joined(60, |n| format!("a{n} + a{n} AS a{}", n + 1), ", ");
    let error = index.query(&format!("SELECT dep_delay AS a0, {doubled} FROM t")).unwrap_err();
    assert_mentions(error, &["operations"]);
    for too_deep in [nested(100_000), "NOT ".repeat(100_000) + "true", "- ".repeat(100_000) + "1"] {
        assert_mentions(index.count(&too_deep).unwrap_err(), &["256 levels"]);
    }
    assert_mentions(
        index.count(&joined(50_000, |_| "1".into(), "+")).unwrap_err(),
        &["1000 operations"],
    );
}

/// Each of these uses its operand twice or more. If it were computed each time, this would not end.
#[test]
fn nesting_does_not_multiply_work() {
    let index = flights();
    for (form, innermost, expected) in [
        ("(X BETWEEN true AND dep_delay > 0)", "dep_delay > 9", ["false", "true"]),
        ("(X IN (dep_delay > 0, NULL))", "dep_delay > 9", ["NULL", "true"]),
        ("(X IS NOT DISTINCT FROM true)", "dep_delay > 9", ["false", "true"]),
        ("((dep_delay > 0) IS NOT DISTINCT FROM X)", "dep_delay > 9", ["false", "true"]),
        ("(X IS TRUE)", "dep_delay > 9", ["false", "true"]),
        ("nullif(X, 5)", "dep_delay", ["NULL", "70"]),
        ("CASE X WHEN 1 THEN 2 WHEN 70 THEN dep_delay END", "dep_delay", ["NULL", "70"]),
        ("list_contains([X], dep_delay > 0)", "dep_delay > 9", ["false", "true"]),
        ("list_contains([true], X)", "dep_delay > 9", ["false", "true"]),
    ] {
        let nested = (0..60).fold(format!("({innermost})"), |inner, _| form.replace('X', &inner));
        assert_eq!(rows(&index, &format!("SELECT {nested} FROM t")), expected, "{form}");
        let grouped = format!("SELECT {nested} FROM t GROUP BY dep_delay");
        assert_eq!(rows(&index, &grouped), expected, "{form}");
        assert!(!rows(&index, &format!("EXPLAIN SELECT 1 FROM t WHERE {nested}")).is_empty());
    }
}

#[test]
fn many_aggregates_and_alternatives_are_answered() {
    let index = flights();
    let counts: Vec<_> =
        (0..20_000).map(|n| format!("count(*) FILTER (dep_delay > {n})")).collect();
    let found = rows(&index, &format!("SELECT {} FROM t", counts.join(", "))).remove(0);
    assert_eq!(found, ["2|".repeat(5), "1|".repeat(65), "0|".repeat(19_929), "0".into()].concat());

    let word = |n: u64| format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let texts = crate::index(
        "s\n".to_owned()
            + &(0..3000).map(|n| format!("/{}/\n", word(5 * n + 1))).collect::<String>(),
    );
    let words = (1..=10_000).map(word).collect::<Vec<_>>().join("|");
    for pattern in [
        words.replace('|', r"\W|"),
        format!("({})", words.replace('|', ")|(")),
        format!(r"(?i)\b({words})\b"),
    ] {
        assert_eq!(texts.count(&format!("regexp_matches(s, '{pattern}')")).unwrap(), 2000);
    }
}

#[test]
fn a_query_stays_within_its_memory() {
    let numbers: String =
        (0..200_000u64).map(|row| format!("{}\n", row * 2_654_435_761 % (1 << 40))).collect();
    let index = index(format!("n\n{numbers}")).with_memory(1 << 20);
    let error = try_cells(&index, "SELECT list(n) FROM t").unwrap_err();
    assert_mentions(error, &["1.0 MiB", "list", "`memory`"]);
    assert_eq!(rows(&index, "SELECT n FROM t ORDER BY n").len(), 200_000);
    assert_eq!(rows(&index, "SELECT count(DISTINCT n) FROM t"), ["200000"]);
    assert_eq!(rows(&index, "SELECT n FROM t").len(), 200_000);
    assert_eq!(rows(&index, "SELECT n FROM t ORDER BY n LIMIT 1"), ["0"]);
}

#[test]
fn what_nests_without_brackets_is_refused() {
    let cases = [
        ("", "EXPLAIN ", "SELECT 1"),
        ("EXPLAIN (ANALYZE) ", "PREPARE a AS ", "SELECT 1"),
        ("", "IF 1 THEN ", ""),
        ("SELECT 1::int", "[]", ""),
        ("SELECT 1::int", "[1]", ""),
        ("FROM t", " PIVOT (sum(a) FOR b IN (1))", ""),
        ("FROM t", " UNPIVOT (a FOR b IN (c))", ""),
    ];
    for (start, repeated, end) in cases {
        let sql = format!("{start}{}{end}", repeated.repeat(30_000));
        let error = bitsift_table::Database::default().query(&sql).unwrap_err().to_string();
        assert!(error.contains("not supported") || error.contains("nests"), "{repeated}: {error}");
    }
}

#[test]
fn a_comment_ends_at_a_carriage_return() {
    let mut rows =
        bitsift_table::Database::default().query("SELECT 1 -- all\r WHERE false").unwrap();
    assert!(rows.next().is_none());
}

#[test]
fn a_lambda_is_refused_by_name() {
    for lambda in ["x -> x + 1", "lambda x: x + 1"] {
        let sql = format!("SELECT LIST_TRANSFORM([1], {lambda})");
        let error = bitsift_table::Database::default().query(&sql).unwrap_err().to_string();
        assert!(error.starts_with("list_transform, which takes a lambda, is not"), "{error}");
    }
}
