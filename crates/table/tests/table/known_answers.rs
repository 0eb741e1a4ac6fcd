//! Answers that other products have got wrong.

use bitsift_table::{Builder, Index, Layout};

use crate::{assert_mentions, build_with, index, rows, types};

/// Checks a table of one column, `v`, under every layout.
#[track_caller]
fn check(values: &str, sql: &str, expected: &[&str]) {
    let csv: String = values.split(' ').map(|value| format!("{value},0\n")).collect();
    for layout in [Layout::Equality, Layout::Range, Layout::Sliced, Layout::Packed, Layout::Wah] {
        let builder = Builder { layouts: vec![("v".into(), layout)], ..Builder::default() };
        let index: Index = build_with(&builder, format!("v,other\n{csv}")).unwrap().index;
        assert_eq!(rows(&index, sql), expected, "{layout}: {sql}");
    }
}

#[test]
fn null_is_neither_true_nor_false() {
    check("1 5 NULL", "SELECT v FROM t WHERE NOT (v < 2)", &["5"]);
    check("1 2 NULL 3", "SELECT v FROM t WHERE v IN (1, 2, NULL)", &["1", "2"]);
    check("1 2 NULL 3", "SELECT v FROM t WHERE v NOT IN (1, NULL)", &[]);
    check("1 2 NULL", "SELECT v FROM t WHERE v NOT BETWEEN NULL AND 1", &["2"]);
    check("1 2 NULL", "SELECT v FROM t WHERE v IS DISTINCT FROM 1", &["2", "NULL"]);
    check("true false NULL", "SELECT v FROM t WHERE v IS NOT TRUE", &["false", "NULL"]);
    check("true false NULL", "SELECT v FROM t WHERE NOT v", &["false"]);
}

#[test]
fn the_two_zeros_are_one_value() {
    for values in ["-1e0 -0.0 0.0 1", "-1.0 -0.0 0.0 1"] {
        check(values, "SELECT v FROM t WHERE v < 0", &["-1.0"]);
        check(values, "SELECT count(*) FROM t WHERE v = 0", &["2"]);
        check(values, "SELECT count(DISTINCT v) FROM t", &["3"]);
        check(values, "SELECT count(*) FROM t GROUP BY v", &["1", "2", "1"]);
    }
    check("0e0 -0.0", "SELECT v FROM t ORDER BY v", &["0.0", "-0.0"]);
}

#[test]
fn nan_sorts_highest_and_equals_itself() {
    check("1 NaN 2", "SELECT v FROM t WHERE v > 3", &["nan"]);
    check("1 NaN inf", "SELECT v FROM t WHERE v = 'NaN'", &["nan"]);
    check("1 NaN inf", "SELECT max(v) FROM t", &["nan"]);
}

#[test]
fn bounds_need_not_be_values() {
    let values = (1..100).map(|value| value.to_string()).collect::<Vec<_>>().join(" ");
    check(&values, "SELECT count(*) FROM t WHERE v BETWEEN 4 AND 129", &["96"]);
    check(&values, "SELECT count(*) FROM t WHERE v > -1e40 AND v < 1e40", &["99"]);
    check("1 2", "SELECT v FROM t WHERE v >= 1.5", &["2"]);
    check("-2 -1", "SELECT v FROM t WHERE v <= -1.5 OR v = -1.1", &["-2"]);
}

#[test]
fn aggregates_of_no_rows() {
    check(
        "1 2",
        "SELECT count(*), sum(v), min(v), avg(v) FROM t WHERE v > 9",
        &["0|NULL|NULL|NULL"],
    );
    check("1 2", "SELECT v, count(*) FROM t WHERE v > 9 GROUP BY v", &[]);
}

#[test]
fn sums_are_wider_than_their_terms() {
    check(
        "9223372036854775807 9223372036854775807",
        "SELECT sum(v) FROM t",
        &["18446744073709551614"],
    );
    let nines = "9".repeat(38);
    check(&format!("{nines} {nines} -{nines}"), "SELECT sum(v) FROM t", &[&nines]);
    let overflow = index(format!("v\n{nines}\n1")).query("SELECT sum(v) FROM t").unwrap_err();
    assert_mentions(overflow, &["overflows"]);
}

#[test]
fn timestamps_before_1970_and_with_offsets() {
    let values = "1969-12-31T23:59:59.999999999Z 1970-01-01T01:00:00+01:00 0001-01-01T00:00:00Z";
    let before = ["1969-12-31 23:59:59.999999999+00", "0001-01-01 00:00:00+00"];
    check(values, "SELECT v FROM t WHERE v < '1970-01-01'", &before);
    check(values, "SELECT v FROM t WHERE v = '1969-12-31 19:00-05'", &["1970-01-01 00:00:00+00"]);
    check(
        "1969-12-31 1970-01-01",
        "SELECT v FROM t WHERE v > TIMESTAMP '1969-12-31 12:00'",
        &["1970-01-01"],
    );
}

#[test]
fn a_late_value_overturns_the_type_and_no_spelling_is_lost() {
    let csv = format!("v,w\n1.50,1\nNA,2\n{}abc,0.5\n", "1000000,3\n".repeat(1_000_000));
    let index = build_with(&Builder { segment_rows: Some(300_000), ..Builder::default() }, csv)
        .unwrap()
        .index;
    assert_eq!(types(&index), ["text", "decimal(18,1)"]);
    assert_eq!(
        rows(&index, "SELECT * FROM t WHERE v <> '1000000'"),
        ["1.50|1.0", "NA|2.0", "abc|0.5"]
    );
    assert_eq!(index.rows(), 1_000_003);
}

#[test]
fn the_small_conveniences_of_sql() {
    check("b a", "SELECT v AS other, other FROM t ORDER BY (other)", &["a|0", "b|0"]);
    check("b a", "SELECT v AS k FROM t WHERE k > 'a'", &["b"]);
    check("b a b", "SELECT DISTINCT v FROM t", &["b", "a"]);
    check(
        "b a b",
        "SELECT v AS k, count(1) FROM data d WHERE 1 = 1 GROUP BY k ORDER BY 2, d.V",
        &["a|1", "b|2"],
    );
    check("b a b", "SELECT v, max(rowid) FROM t GROUP BY ALL ORDER BY ALL", &["a|1", "b|2"]);
    check("b a b", "SELECT rowid FROM t WHERE rowid > 0 ORDER BY v DESC", &["2", "1"]);
    check(
        "50% 50x É",
        "SELECT v FROM t WHERE v LIKE '50!%' ESCAPE '!' OR v ILIKE 'é'",
        &["50%", "É"],
    );
}
