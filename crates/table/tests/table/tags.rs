//! List columns, and the bitmaps of their elements.

use bitsift_table::{Builder, Index};

use crate::{assert_mentions, build_with, index, rows, types};

const COUNTS: &str = "SELECT tag, count(*) FROM t, unnest(tags) AS u(tag)";

fn tagged(content: &str, separator: Option<&str>) -> Index {
    let mut builder = Builder::default();
    builder.read.tags.push(("TAGS".into(), separator.map(Into::into)));
    build_with(&builder, content).unwrap().index
}

#[test]
fn a_null_in_a_list_hides_no_tag() {
    let index = index("{\"tags\":[\"foo\",null]}\n{\"tags\":[\"foo\"]}\n{\"tags\":[]}\n{}");
    assert_eq!(index.count("list_contains(tags, 'foo')").unwrap(), 2);
    assert_eq!(index.count("NOT list_contains(tags, 'foo')").unwrap(), 1);
    let plan = rows(&index, "EXPLAIN FROM t WHERE list_has_all(tags, ['foo', 'bar'])").join("\n");
    assert_mentions(plan, &["the AND of 2 tag bitmaps"]);
}

#[test]
fn every_way_of_writing_tags_gives_the_same_list() {
    for cell in [
        "a b,007",
        "a b; 007;",
        "a b|007",
        "[a b, 007]",
        "['a b', '007']",
        "['a b' '007']",
        r#"[""a b"",""007""]"#,
        r#"{""a b"",007}"#,
    ] {
        let index = tagged(&format!("id,tags\n1,\"{cell}\"\n2,\n3,\"\"\n"), None);
        assert_eq!(types(&index), ["bigint", "text[]"]);
        assert_eq!(rows(&index, "SELECT tags FROM t"), ["[a b, 007]", "NULL", "[]"], "{cell}");
    }
    assert_eq!(
        rows(&tagged("id,tags\n1,[a|b] / c\n", Some("/")), "SELECT tags FROM t"),
        ["['[a|b]', c]"]
    );
    assert_eq!(rows(&tagged("id,tags\n1,1.50\n", None), "SELECT tags FROM t"), ["[1.50]"]);
}

#[test]
fn counts_from_bitmaps_are_those_of_the_lists() {
    let mut random = fastrand::Rng::with_seed(6);
    let lists: Vec<Vec<u8>> = (0..140_000)
        .map(|_| (0..random.u8(1..5)).map(|_| random.u8(..40) * random.u8(..4)).collect())
        .collect();
    let line = |(id, list): (usize, &Vec<u8>)| {
        format!("{id},{}\n", list.iter().map(u8::to_string).collect::<Vec<_>>().join("|"))
    };
    let index = tagged(
        &("id,tags\n".to_owned() + &lists.iter().enumerate().map(line).collect::<String>()),
        None,
    );
    for every in [1, 3, 30_000] {
        let mut counts = std::collections::BTreeMap::new();
        lists
            .iter()
            .step_by(every)
            .flatten()
            .for_each(|tag| *counts.entry(tag.to_string()).or_insert(0) += 1);
        let expected: Vec<String> =
            counts.iter().map(|(tag, count)| format!("{tag}|{count}")).collect();
        assert_eq!(
            rows(&index, &format!("{COUNTS} WHERE id % {every} = 0 GROUP BY tag ORDER BY tag")),
            expected
        );
    }
}

#[test]
fn sorting_clusters_rows_and_shrinks_the_index() {
    let mut random = fastrand::Rng::with_seed(7);
    let lines: String =
        (0..100_000).map(|_| format!("c{},{}\n", random.u8(..50), random.u8(..4))).collect();
    let content = format!("city,n\n,9\n{lines}");
    let builder = Builder { sort_by: vec!["City".into(), "n".into()], ..Builder::default() };
    let (plain, sorted) = (index(&content), build_with(&builder, &content).unwrap().index);
    assert_eq!(rows(&sorted, "FROM t"), rows(&plain, "FROM t ORDER BY city, n"));
    assert!(sorted.info().unwrap().bytes * 5 < plain.info().unwrap().bytes);
}

#[test]
fn distinct_tags_are_counted_on_bitmaps() {
    let index = index(
        "{\"tags\":[\"a\",null,\"a\",\"b\"]}\n{\"tags\":[\"b\",\"b\",\"b\"]}\n{}\n".repeat(50),
    );
    let counts = COUNTS.replace("(tags)", "(list_distinct(tags))");
    for (filter, expected) in [("true", ["a|50", "b|100"]), ("rowid < 30", ["a|10", "b|20"])] {
        let sql = format!("{counts} WHERE {filter} GROUP BY 1 ORDER BY 1");
        assert_eq!(rows(&index, &sql), expected);
        assert_mentions(rows(&index, &format!("EXPLAIN {sql}")).join("\n"), &["each tag's bitmap"]);
    }
}
