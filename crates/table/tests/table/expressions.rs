//! What expressions must do beyond agreeing with DuckDB on random queries.

use bitsift_table::Index;

use crate::{assert_mentions, index, rows, try_cells};

fn plan(index: &Index, condition: &str) -> String {
    rows(index, &format!("EXPLAIN SELECT count(*) FROM t WHERE {condition}")).join("\n")
}

#[test]
fn a_value_that_no_surviving_row_has_cannot_fail_a_query() {
    for copies in [1, 5000] {
        let index = index(format!("v\n{}", "1\nx\n".repeat(copies)));
        for condition in [
            "v <> 'x' AND CAST(v AS INT) = 1",
            "CAST(v AS INT) = 1 AND v <> 'x'",
            "NOT (upper(v) = 'X' OR v::INT = 2)",
        ] {
            assert_eq!(index.count(condition).unwrap(), copies as u64, "{condition}");
        }
        for sql in [
            "SELECT sum(v::INT) FROM t WHERE v <> 'x'",
            "SELECT sum(v::INT) FILTER (WHERE v <> 'x') FROM t",
            "SELECT sum(CASE WHEN v <> 'x' THEN v::INT END) FROM t",
            "SELECT count(*) FROM t WHERE v <> 'x' GROUP BY v::INT",
            "SELECT v::INT * count(*) FROM t GROUP BY v HAVING v <> 'x'",
        ] {
            assert_eq!(rows(&index, sql), [copies.to_string()], "{sql}");
        }
        assert_mentions(index.count("v::INT = 1").unwrap_err(), &["'x'", "TRY_CAST"]);
    }
}

#[test]
fn arithmetic_is_exact_or_an_error() {
    let index = index("n,price\n9223372036854775807,0.10\n,0.20\n");
    assert_eq!(
        rows(&index, "SELECT sum(price * 3) - 0.9, max(n * 1.5) FROM t"),
        ["0.00|13835058055282163710.5"]
    );
    for (value, parts) in [
        ("n + 1", &["9223372036854775807 + 1", "overflows bigint"][..]),
        ("n * price * n * n", &["overflows decimal(38,2)"]),
        ("abs(-n - 1)", &["overflows"]),
        ("n % (n - n)", &["divides by zero"]),
        ("CAST(n AS DECIMAL(5, 0))", &["decimal(5,0)"]),
        ("DATE '2025-01-01' + INTERVAL (n) YEAR", &["out of range"]),
    ] {
        assert_mentions(try_cells(&index, &format!("SELECT {value} FROM t")).unwrap_err(), parts);
    }
}

#[test]
fn a_function_of_one_column_is_answered_from_bitmaps() {
    let row = |n: u64| {
        format!(
            "{},2024-{:02}-01 00:{:02}:{:02},{n}\n",
            ["UA", "ua", "DL"][n as usize % 3],
            n % 12 + 1,
            n % 60,
            n % 59
        )
    };
    let index = index("carrier,ts,n\n".to_owned() + &(0..1200).map(row).collect::<String>());
    for (condition, count) in [
        ("lower(carrier) = 'ua'", 800),
        ("date_trunc('month', ts) = '2024-03-01'", 100),
        ("ts::DATE >= '2024-12-01'", 100),
    ] {
        assert_eq!(index.count(condition).unwrap(), count);
        assert!(!plan(&index, condition).contains("compute"), "{condition}");
    }
    let plan = plan(&index, "n < month(ts) AND carrier = 'DL'");
    assert!(
        plan.find("bitmap('DL')").unwrap() < plan.find("compute n < month(ts)").unwrap(),
        "{plan}"
    );
}

#[test]
fn a_text_in_another_letter_case_is_pointed_out() {
    let index = index("carrier\nUA\nUAL\nÉté\nua2\ndl\nDL\n");
    let notices = |condition| index.count_with_notices(condition).unwrap().1.join("\n");
    assert_mentions(notices("carrier = 'ua'"), &["carrier", "'ua'", "'UA'"]);
    assert_mentions(notices("carrier NOT IN ('DL', 'éTÉ')"), &["'Été'"]);
    for condition in ["carrier = 'dl'", "carrier = 'u'", "carrier LIKE 'u%'"] {
        assert_eq!(notices(condition), "");
    }
}

#[test]
fn keys_come_from_lists_bitmaps_and_tables() {
    let folder = tempfile::tempdir().unwrap();
    let index = index(
        "id,code\n".to_owned()
            + &(0..9000).map(|n| format!("{n},{n:03}\n")).collect::<String>()
            + ",\n",
    );
    let count = |name: &str, content: &[u8], condition: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        index.count(&condition.replace("FILE", &format!("'{}'", path.display())))
    };
    let bitmap =
        |step: u64| (0..4000).map(|n| n * step).collect::<bitsift_bitmap::Roaring64>().to_bytes();
    for (name, content, condition, expected) in [
        ("k.txt", &b"7\r\n\r\n 8\r\n7\r\n99999"[..], "id IN (FROM FILE)", 2),
        ("k.txt", b"007\n8\n", "code IN (FROM FILE)", 1),
        ("k.txt", b"", "id NOT IN (FROM FILE)", 9001),
        ("k.csv", b"\xef\xbb\xbfUser\n\"7\"\n8\n", "id NOT IN (FROM FILE)", 8998),
        ("k.csv", b"a,b\n007,1\n008,2\n", "code IN (SELECT a FROM FILE WHERE b = 1)", 1),
        ("k.jsonl", b"{\"k\":7}\n{\"k\":null}", "id NOT IN (FROM FILE)", 0),
        ("k.roaring", &bitmap(3), "id IN (FROM FILE)", 3000),
        ("k.roaring", &bitmap(1000), "id + 0 IN (SELECT * FROM FILE)", 9),
        ("k.roaring", &bitmap(3), "code IN (FROM FILE)", 2966),
        ("k.txt", b"", "id IN (SELECT id * 2 FROM t WHERE id < 5)", 5),
    ] {
        assert_eq!(count(name, content, condition).unwrap(), expected, "{name}: {condition}");
    }
    assert_mentions(
        count("k.txt", b"1\nx\n", "id IN (FROM FILE)").unwrap_err(),
        &["k.txt, line 2", "bigint"],
    );
    assert_mentions(
        count("k.csv", b"a,b\n1,2\n", "code IN (FROM FILE)").unwrap_err(),
        &["SELECT id FROM"],
    );
    assert_mentions(
        count("k.roaring", &bitmap(3)[..40], "id IN (FROM FILE)").unwrap_err(),
        &["damaged"],
    );
}

#[test]
fn answers_are_those_of_duckdb_on_the_same_text() {
    let index = index("v,a,city\n0.1,1024.000000001,İstanbul\n0.2,2,Oslo\n");
    let sql = "SELECT median(v), quantile_cont(v, 0.75), round(max(a * a * a * a) / 1e9), count(*) FILTER (city ILIKE 'i%'), \
               count(TRY_CAST(a AS TINYINT)) FROM t";
    assert_eq!(rows(&index, sql), ["0.15|0.175|1100.0|1|1"]);
}
