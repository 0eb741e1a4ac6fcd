//! Any statement gives rows or an error, stops when it is cancelled, and gives the same rows
//! whatever the layout of the columns.
#![no_main]

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use bitsift_fuzz::tables::{Row, printed};
use bitsift_table::{Builder, Cancel, Database, Layout};

/// It has the columns of the tables in `tests/duckdb`, whose random queries are the seeds.
const TABLE: &str = r#"{"id":0,"k":9223372036854775807,"v":1,"d":1.25,"x":1e300,"s":"é%","born":"0001-01-01","seen":"9999-12-31 23:59:59","tz":"2024-03-31T01:30:00Z","flag":true,"tags":["a",null],"http":{"status":200}}
{"id":1,"k":-9223372036854775808,"v":1,"d":-0.5,"x":-0e0,"s":"","born":"2024-02-29","seen":"1969-12-31 00:00:00.5","flag":false,"tags":[],"items":[{"n":1}]}
{"id":2,"k":0,"v":3,"x":NaN,"s":"12"}
{"id":3,"k":2,"d":2.00,"x":2e0,"s":"s1","born":"2024-02-28","seen":"2024-02-28 00:00:00"}"#;
const NAMES: [&str; 6] = ["t", "a", "b", "c", "one", "blank"];
/// With one of these, two runs may differ.
const UNSTEADY: [&str; 9] =
    ["random", "sample", "now", "current", "today", "age", "explain", "pg_", "uuid"];
const MOST_ROWS: usize = 10_000;

static DATABASES: LazyLock<[Database; 2]> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, TABLE).unwrap();
    [Layout::Sliced, Layout::Equality].map(|layout| {
        let layouts = ["id", "k", "v", "d", "x", "s", "born", "seen"].map(|it| (it.into(), layout));
        let builder = Builder { layouts: layouts.into(), ..Builder::default() };
        let add = |database: Database, name| {
            database.with_index(name, builder.build_transient(&[&file]).unwrap().index).unwrap()
        };
        // No path or URL in a statement is ever opened.
        NAMES.into_iter().fold(Database::default(), add).with_paths(false).with_memory(256 << 20)
    })
});

/// All rows, sorted, if the statement ends well within a second.
fn rows(database: &Database, sql: &str) -> Option<Vec<Row>> {
    let (cancel, (running, ended)) = (Cancel::default(), mpsc::channel::<()>());
    let database = database.clone().with_cancel(cancel.clone());
    let watch = std::thread::spawn(move || {
        let _ = ended.recv_timeout(Duration::from_secs(1));
        cancel.cancel();
    });
    let found = database.query(sql).and_then(|answer| printed(answer, MOST_ROWS));
    drop(running);
    watch.join().unwrap();
    let mut rows = found.ok().filter(|it| it.len() <= MOST_ROWS)?;
    rows.sort();
    Some(rows)
}

libfuzzer_sys::fuzz_target!(|sql: &str| {
    let Some(first) = rows(&DATABASES[0], sql) else { return };
    let lowered = sql.to_lowercase();
    if let Some(second) = rows(&DATABASES[1], sql) {
        assert!(first == second || UNSTEADY.iter().any(|it| lowered.contains(it)), "{sql}");
    }
});
