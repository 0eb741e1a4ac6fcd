//! The fields of objects: which are stored, and that those always agree with their parents' text.
//! `tests/duckdb/test_nested.py` compares the answers with DuckDB's.

use std::path::PathBuf;

use bitsift_table::{Builder, Index, Repeats};
use fastrand::Rng;

use crate::{assert_mentions, build_with, folder_with, index, rows, try_cells};

fn stored(index: &Index) -> String {
    let fields = index.info().unwrap().fields.into_iter();
    Vec::from_iter(fields.map(|it| format!("{} {}", it.field.name, it.field.data_type))).join(", ")
}

/// Rows with these values of `o`.
fn lines(objects: &[&str]) -> String {
    objects.iter().map(|it| format!("{{\"n\":1,\"o\":{it}}}\n")).collect()
}

/// An index in a folder, which takes changes.
struct Log {
    folder: tempfile::TempDir,
    index: Index,
}

impl Log {
    fn new(content: &str) -> Log {
        let folder = folder_with(&[("first", content)]);
        let built =
            Builder::default().build(&[folder.path().join("first")], folder.path().join("t.sift"));
        Log { index: built.unwrap().index, folder }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("t.sift")
    }

    fn append(&mut self, content: &str) -> String {
        let file = self.folder.path().join("more");
        std::fs::write(&file, content).unwrap();
        let appended = Builder::default().append(&[file], self.path(), Repeats::Force).unwrap();
        self.index = appended.index;
        appended.notices.join("\n")
    }

    fn execute(&mut self, sql: &str) {
        self.index.execute(sql, &|| {}).unwrap();
    }

    fn values(&self, value: &str) -> String {
        rows(&self.index, &format!("SELECT {value} FROM t")).join(" ")
    }
}

#[test]
fn fields_are_stored_in_their_own_types_and_are_not_in_star() {
    let index = index(
        r#"{"a.b":"top","a":{"b":1,"c":{"d":"2025-03-04","e":[1.5]},"b":7,"code":200,"day":"03/04/2025"}}
           {"a":{"code":"timeout","b":2,"c":null}}
           {"a":"none"}"#,
    );
    assert_eq!(
        stored(&index),
        "a.b bigint, a.c text, a.c.d date, a.c.e decimal(18,1)[], a.code text, a.day text"
    );
    assert_eq!(index.query("FROM t").unwrap().fields(), index.fields());
    assert_eq!(
        rows(&index, "SELECT \"a.b\", a.b, t.a.c.d, a['code'], rowid FROM t"),
        ["top|1|2025-03-04|200|0", "NULL|2|NULL|timeout|1", "NULL|NULL|NULL|NULL|2"]
    );
    assert_mentions(
        rows(&index, "DESCRIBE t").concat(),
        &["fields: b BIGINT, c VARCHAR, c.d DATE"],
    );
    for (sql, parts) in [
        ("SELECT a.cod FROM t", &["a has no field \"cod\"", "did you mean \"code\""][..]),
        ("SELECT a.b.c FROM t", &["a.b is bigint, and has no fields"]),
        ("SELECT \"a.b\".c FROM t", &["no JSON object"]),
        ("SELECT a->'$.*' FROM t", &["* in a JSON path"]),
        ("SELECT '{\"a\":1,'->>'a'", &["is not JSON", "json_valid"]),
    ] {
        assert_mentions(try_cells(&index, sql).unwrap_err(), parts);
    }
}

#[test]
fn a_filter_on_a_field_reads_its_column_through_any_operator() {
    let index = index(lines(&[r#"{"k":{"v":1}}"#, r#"{"k":{"v":2}}"#]));
    for sql in [
        "FROM t WHERE o->'k'->>'v' = '1'",
        "SELECT x.v FROM (SELECT o.k AS x FROM t ORDER BY n LIMIT 5)",
        "WITH w AS (SELECT DISTINCT o FROM t) FROM w a JOIN w b ON a.o.k.v = b.o.k.v",
        "SELECT sum(o.k.v) FROM (FROM t UNION ALL FROM t)",
    ] {
        let plan = rows(&index, &format!("EXPLAIN {sql}")).join("\n");
        assert!(!plan.contains("[\""), "{plan}");
    }
    assert_mentions(rows(&index, "EXPLAIN FROM t WHERE o.k.v = 1").concat(), &["o.k.v ("]);
}

#[test]
fn options_reach_fields() {
    let mut builder = Builder::default();
    builder.read.types =
        vec![("o.v".into(), "text".parse().unwrap()), ("O.Zip".into(), "bigint".parse().unwrap())];
    builder.read.tags = vec![("o.tags".into(), Some(",".into()))];
    (builder.read.nulls, builder.sort_by) = (vec!["-".into()], vec!["o.zip".into()]);
    let content = lines(&[r#"{"v":3.10,"zip":"-","tags":"a,b"}"#, r#"{"v":3.1,"zip":"007"}"#]);
    let index = build_with(&builder, content).unwrap().index;
    assert_eq!(
        rows(&index, "SELECT o.v, o.zip, o.tags, o->>'zip' FROM t"),
        ["3.1|7|NULL|007", "3.10|NULL|[a, b]|-"]
    );
}

#[test]
fn a_map_stays_text_and_endless_names_or_depth_are_refused() {
    let row = |n| format!("{{\"o\":{{\"id\":{n},\"map\":{{\"k{n}\":{n}}}}}}}\n");
    let builder = Builder { memory: Some(16 << 20), ..Builder::default() };
    let index = build_with(&builder, (0..20_000).map(row).collect::<String>()).unwrap().index;
    assert_eq!(stored(&index), "o.id bigint, o.map text");
    assert_eq!(rows(&index, "SELECT sum(o.map.k19999), count(o.map.other) FROM t"), ["19999|0"]);

    let names: String = (0..100_000).map(|n| format!("\"k{n}\":1,")).collect();
    for (content, limit) in [
        (format!("{{{names}"), "over 10000 names"),
        ("{\"a\":".repeat(200_000), "over 1000 levels"),
        (format!("{{\"a\":{}", "[".repeat(1_000_000)), "over 1000 levels"),
    ] {
        assert_mentions(build_with(&builder, content).unwrap_err(), &[limit]);
    }
}

#[test]
fn late_names_and_late_types_are_found_in_any_chunk() {
    let builder =
        Builder { memory: Some(16 << 20), segment_rows: Some(9000), ..Builder::default() };
    let many = lines(&[r#"{"a":1,"b":null}"#]).repeat(20_000);
    for (last, fields, sums) in [
        (r#"{"b":2,"c":{"d":3}}"#, "o.a bigint, o.b bigint, o.c text, o.c.d bigint", "20000|2"),
        (r#"{"a":0.5,"b":2}"#, "o.a decimal(18,1), o.b bigint", "20000.5|2"),
        (r#""{\"a\":5,\"b\":2}""#, "", "20005|2"),
    ] {
        let index = build_with(&builder, many.clone() + &lines(&[last])).unwrap().index;
        assert_eq!(stored(&index), fields);
        assert_eq!(rows(&index, "SELECT sum(o.a), sum(o.b) FROM t"), [sums]);
    }
}

#[test]
fn an_append_adds_widens_or_retires_fields() {
    let mut log = Log::new(&lines(&[r#"{"code":200,"ms":1.5,"at":"2025-03-04T10:00:00Z"}"#]));
    let notices = log.append(&lines(&[r#"{"code":"timeout","ms":2.25,"at":"never","new":true}"#]));
    assert_mentions(
        notices,
        &["o.code was bigint, and is now text", "o.new is new", "o.at was timestamptz"],
    );
    assert_eq!(stored(&log.index), "o.code text, o.ms decimal(19,2), o.new boolean");
    assert_eq!(
        log.values("o.code, o.ms, o.at, o.new"),
        "200|1.50|2025-03-04T10:00:00Z|NULL timeout|2.25|never|true"
    );

    assert_mentions(
        log.append("n,o\n1,\"{\"\"ms\"\":7}\"\n"),
        &["fields of o are now read from its JSON text"],
    );
    assert_eq!((stored(&log.index), log.values("o.ms")), (String::new(), "1.50 2.25 7.00".into()));
}

#[test]
fn rows_that_were_stored_as_text_keep_their_fields() {
    let mut log = Log::new("n,o\n1,\"{\"\"a\"\":1}\"\n");
    log.append(&lines(&[r#"{"a":2,"b":3}"#]));
    assert_eq!(
        (stored(&log.index), log.values("o.a + 1, o.b")),
        (String::new(), "2|NULL 3|3".into())
    );
}

#[test]
fn parts_agree_on_their_fields() {
    let folder = folder_with(&[
        ("a.jsonl", r#"{"o":{"v":1,"w":1,"k":1},"p":{"x":1}}"#),
        ("b.jsonl", r#"{"O":{"v":2.5,"w":"x","K":2,"z":{"y":true}},"p":"{\"x\":2}"}"#),
    ]);
    let [a, b, whole] = ["a.jsonl", "b.jsonl", "t"].map(|it| folder.path().join(it));
    let index = crate::parts::in_parts(&Builder::default(), &[a, b], whole);
    assert_eq!(stored(&index), "o.v decimal(20,1), o.w text, o.k bigint, o.z text, o.z.y boolean");
    assert_eq!(
        rows(&index, "SELECT o.v, o.w, o.k, o.\"K\", o.z.y, p.x FROM t"),
        ["1.0|1|1|NULL|NULL|1", "2.5|x|NULL|2|true|2"]
    );
}

fn random_object(rng: &mut Rng, depth: u32) -> String {
    let mut members = Vec::new();
    for key in ["a", "b", "c", "A"] {
        let usual = match key {
            "c" if depth > 0 => random_object(rng, depth - 1),
            "b" => format!("\"x{}\"", rng.u8(..3)),
            _ => rng.u8(..9).to_string(),
        };
        let odd = ["null", "2.5", "\"timeout\"", "true", "[1]", "{\"a\":4}", "\"{\\\"a\\\":6}\""];
        let value = if rng.u8(..12) == 0 { odd[rng.usize(..odd.len())] } else { &usual };
        members.extend(
            (rng.u8(..if key == "A" { 40 } else { 4 }) < 3).then(|| format!("\"{key}\":{value}")),
        );
    }
    format!("{{{}}}", members.join(","))
}

#[test]
fn fields_agree_with_their_text_after_any_changes() {
    let (mut rng, mut with_fields) = (Rng::with_seed(1), 0);
    for _ in 0..25 {
        let mut log = Log::new(&lines(&[r#"{"a":1,"b":"x","c":{"a":2}}"#]));
        for _ in 0..6 {
            let object = random_object(&mut rng, 1);
            match rng.u8(..7) {
                0..3 => drop(log.append(&lines(&[&object]))),
                3 => log.execute(&format!("INSERT INTO t VALUES (2, '{object}')")),
                4 => log.execute(&format!("UPDATE t SET o = '{object}' WHERE rowid = 1")),
                5 => log.execute("UPDATE t SET n = n + 1 WHERE rowid = 1"),
                _ => log.index = Builder::default().compact(log.path()).unwrap(),
            }
            // No column stands for a computed text.
            let [ours, from_text] = ["o", "(o || '')"].map(|o| {
                let numbers = ["a", "c.a"].map(|it| format!("TRY_CAST({o}.{it}::text AS double)"));
                log.values(&format!(
                    "{}, {o}.b, {o}->>'a', {o}->>'A', {o}->>'$.c.b'",
                    numbers.join(", ")
                ))
            });
            assert_eq!(ours, from_text, "{:?}", rows(&log.index, "FROM t"));
            with_fields += usize::from(stored(&log.index).contains("o.c.a"));
        }
    }
    assert!(with_fields > 75, "{with_fields}");
}
