//! Layouts and skipping, as `info` and `EXPLAIN` show them.

use std::sync::LazyLock;

use bitsift_table::{Builder, Index, Layout};

use crate::{assert_mentions, build_with, index, rows};

/// Four blocks.
static CSV: LazyLock<String> = LazyLock::new(|| {
    let row = |n: u64| {
        format!(
            "{n},{},{},{}\n",
            n * 2_654_435_761 % 100_000_007,
            n % 12,
            ["ios", "tv", "web"][n as usize % 3]
        )
    };
    "sorted,user,month,device\n".to_owned() + &(0..4 << 16).map(row).collect::<String>()
});

fn explain(index: &Index, condition: &str) -> String {
    rows(index, &format!("EXPLAIN ANALYZE SELECT count(*) FROM t WHERE {condition}")).join("\n")
}

#[test]
fn layouts_are_chosen_and_used() {
    let index = index(&*CSV);
    let columns = index.info().unwrap().columns;
    let chosen: Vec<_> =
        columns.iter().map(|column| (*column.layouts.first().unwrap(), column.bloom)).collect();
    assert_eq!(
        chosen,
        [
            (Layout::Sliced, false),
            (Layout::Sliced, true),
            (Layout::Range, false),
            (Layout::Equality, false)
        ]
    );

    let plan = explain(&index, "device = 'tv' AND month BETWEEN 3 AND 5");
    assert_mentions(
        &plan,
        &["AND", "device (equality): bitmap('tv')", "bitmap(<= 5) AND NOT bitmap(<= 2)"],
    );
    assert_mentions(&plan, &["rows passed: 21845", "bit operations", " ms", "bytes read"]);
    assert_mentions(
        explain(&index, "sorted < 70000"),
        &["2 of 4 (2 by minimum and maximum, 0", "passed whole: 1"],
    );
    assert_mentions(
        explain(&index, "user = 54435579"),
        &["3 of 4 (0 by minimum and maximum, 3 by Bloom", "rows passed: 1"],
    );
    assert_mentions(
        explain(&index, "month BETWEEN 3 AND 5 AND sorted >= 0"),
        &["count(*): stored counts", "blocks visited: 0; rows passed: 65536"],
    );
}

#[test]
fn layouts_can_be_forced() {
    let layouts = [
        ("user", Layout::Range),
        ("month", Layout::Equality),
        ("device", Layout::Wah),
        ("sorted", Layout::Sliced),
    ];
    let builder = Builder {
        layouts: layouts.map(|(name, layout)| (name.into(), layout)).into(),
        ..Builder::default()
    };
    let plan = explain(
        &build_with(&builder, &*CSV).unwrap().index,
        "user > 12345 AND month = 3 AND device = 'tv'",
    );
    assert_mentions(
        plan,
        &["user (range)", "rechecked", "month (equality)", "device (wah): bitmap('tv')"],
    );
}
