//! `IN (SELECT ...)`: which table a name is of, and keys of another type than what they are tested against.

use bitsift_table::{Builder, Error};

use crate::{assert_mentions, index, rows};

const DOCS: &str = "id,ver\n1,1\n1,2\n2,1\n3,1\n3,2\n3,3\n";

#[test]
fn a_correlated_subquery_deletes_only_the_rows_that_it_means() {
    let folder = tempfile::tempdir().unwrap();
    let (docs, other) = (folder.path().join("docs.csv"), folder.path().join("other.csv"));
    std::fs::write(&docs, DOCS).unwrap();
    std::fs::write(&other, "id,top\n1,2\n").unwrap();
    let (builder, latest) = (Builder { replace: true, ..Builder::default() }, "1|2 2|1 3|3");
    let all = "1|1 1|2 2|1 3|1 3|2 3|3";
    for (table, subquery, kept) in [
        ("docs", "SELECT max(ver) FROM docs x WHERE x.id = docs.id", latest),
        ("docs", "SELECT max(ver) FROM docs x WHERE x.id = t.id", latest),
        ("docs", "SELECT max(ver) FROM t WHERE t.id = docs.id", latest),
        ("t d", "SELECT max(ver) FROM t WHERE id = d.id", latest),
        ("t", "SELECT t.ver FROM t x", all),
        ("t", "SELECT top FROM FILE WHERE id = t.id", "1|2"),
        ("t", "SELECT top FROM FILE WHERE top = ver", "1|2 3|2"),
        ("t", "SELECT other.top FROM FILE", "1|2 3|2"),
        ("t a", "SELECT ver FROM t b WHERE id IN (SELECT id FROM t c WHERE c.ver = a.ver)", all),
    ] {
        let mut index = builder.build(&[&docs], folder.path().join("docs.sift")).unwrap().index;
        let subquery = subquery.replace("FILE", &format!("'{}'", other.display()));
        let delete = format!("DELETE FROM {table} WHERE ver NOT IN ({subquery})");
        index.execute(&delete, &|| {}).expect(&delete);
        assert_eq!(rows(&index, "FROM t").join(" "), kept, "{delete}");
    }
}

#[test]
fn an_inner_name_hides_an_outer_one_and_an_alias_its_table() {
    let index = index(DOCS);
    let sql = "SELECT x.id FROM t x WHERE x.ver IN (SELECT max(x.ver) FROM t x WHERE x.id = 1)";
    assert_eq!(rows(&index, sql), ["1", "3"]);
    assert_mentions(index.query("SELECT t.id FROM t x").unwrap_err(), &["no table t", "called x"]);
}

#[test]
fn keys_that_the_type_cannot_hold_still_make_null_unknown() {
    let index =
        index("n,price,day,ts\n1,2.5,2024-01-05,2024-01-05 10:00\n,3.5,,2024-01-06 10:00\n");
    for (condition, count) in [
        ("n NOT IN (SELECT price FROM t)", 1),
        ("day NOT IN (SELECT ts FROM t)", 1),
        ("n NOT IN (SELECT price FROM t WHERE false)", 2),
        ("n + 16777216 IN (SELECT 16777216::REAL FROM t)", 1),
        ("'2.5' IN (SELECT price FROM t)", 2),
    ] {
        assert_eq!(index.count(condition).unwrap(), count, "{condition}");
    }
}

#[test]
fn keys_in_a_text_file_keep_their_meaning() {
    let folder = tempfile::tempdir().unwrap();
    let index = index("code,day,ts\n1.1,2024-01-05,2024-01-05 08:00\n1.10,2024-01-06,\nx,,\n");
    let codes = |content: &str, condition: &str| {
        let path = folder.path().join("k.csv");
        std::fs::write(&path, content).unwrap();
        let condition = condition.replace("FILE", &format!("'{}'", path.display()));
        rows(&index, &format!("SELECT code FROM t WHERE {condition}"))
    };
    for key in [
        "code",
        "k.code",
        "(code) AS c",
        "DISTINCT k.code",
        "*",
        "code::TEXT",
        "coalesce(code, '0')",
    ] {
        assert_eq!(
            codes("code\n1.1\n2.25\n", &format!("code IN (SELECT {key} FROM FILE k LIMIT 9)")),
            ["1.1"],
            "{key}"
        );
    }
    assert_eq!(codes("2024-01-05 10:00\n2024-01-06 00:00\n", "day IN (FROM FILE)"), ["1.10"]);
    assert_eq!(codes("2024-01-05 10:00+02\n", "ts IN (FROM FILE)"), ["1.1"]);
    let refusal = |name: &str, content: &str, subquery: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        index
            .count(&format!(
                "code IN ({})",
                subquery.replace("FILE", &format!("'{}'", path.display()))
            ))
            .unwrap_err()
    };
    for subquery in
        ["SELECT code::TEXT FROM FILE WHERE code > 1", "SELECT min(code)::TEXT FROM FILE"]
    {
        assert_mentions(refusal("k.csv", "code\n1.1\n2.25\n", subquery), &["code", "spelling"]);
    }
    assert_mentions(refusal("k.txt", "\"1.1\"\n", "FROM FILE"), &["line 1", "quotes"]);
    let error = index.count("code IN (SELECT rowid * 1.1 FROM t)").unwrap_err();
    assert_mentions(error, &["text", "decimal", "CAST"]);
}

#[test]
fn keys_stay_within_the_memory_budget() {
    let row =
        |n: u64| format!("{},{}\n", n * 7919 % 300_000, n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1);
    let index = index("dense,scattered\n".to_owned() + &(0..300_000).map(row).collect::<String>());
    let (dense, scattered) =
        ("dense IN (SELECT dense - 100 FROM t)", "scattered IN (SELECT scattered FROM t)");
    assert_eq!(index.count(scattered).unwrap(), 300_000);
    let index = index.with_memory(2 << 20);
    assert_eq!(index.count(dense).unwrap(), 299_900);
    assert_eq!(index.count(scattered).unwrap(), 300_000);
    let shown = index.query(&format!("SELECT {scattered} FROM t"));
    assert!(matches!(shown, Err(Error::Memory(it)) if it.step == Some("the keys of IN")));
    let listed = format!("-- it's long\ndense IN ({}0)", "1, ".repeat(100_000));
    assert!(matches!(index.count(&listed), Err(Error::Memory(_))));
}
