//! Any statement gives rows or an error. A byte above 127 stands for a word, so that few bytes make
//! sound SQL.
#![no_main]

use std::sync::LazyLock;

use bitsift_table::{Builder, Index};

const TABLE: &str = r#"{"n":9223372036854775807,"d":1.25,"f":1e300,"s":"é%","day":"0001-01-01","ts":"9999-12-31 23:59:59","b":true,"l":["a",null]}
{"n":-9223372036854775808,"d":-0.5,"f":-0e0,"s":"","day":"2024-02-29","ts":"1969-12-31 00:00:00.5","b":false,"l":[]}
{"n":0,"f":"nan","s":"12"}"#;
const STARTS: [&str; 4] =
    ["FROM t SELECT ", "FROM t WHERE ", "EXPLAIN FROM t, unnest(l) u(x) SELECT ", ""];
const WORDS: &str = "n;d;f;s;day;ts;b;l;rowid;NULL;0;1;-1;0.5;1e308;99999999999999999999999999999999999999;'a';'%';\
    'month';'infinity';'2024-01-31';[1];['a'];(;);),;,;+;-;*;/;//;%;||;=;<;AND;OR;NOT;IS NULL;IN (;LIKE;ILIKE;BETWEEN;\
    CASE WHEN;THEN;ELSE;END;::INT;::DECIMAL(38,37);::DOUBLE;::REAL;::TEXT;::DATE;::TIMESTAMP;::BOOL;::INTERVAL;::INT[];\
    INTERVAL;DAY;MONTH;SECOND;count(;sum(;avg(;min(;median(;quantile(;quantile_cont(;stddev(;approx_count_distinct(;\
    DISTINCT;FILTER (WHERE;GROUP BY;HAVING;ORDER BY;ALL;DESC;LIMIT;OFFSET;round(;floor(;abs(;coalesce(;greatest(;\
    substring(;left(;split_part(;trim(;concat(;regexp_matches(;regexp_replace(;date_trunc(;date_diff(;date_part(;\
    strftime(;epoch(;year(;list_contains(;list_has_all(;len(;(SELECT;FROM t;WHERE";

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, TABLE).unwrap();
    std::env::set_current_dir(tempfile::tempdir().unwrap().keep()).unwrap();
    Builder::default().build_transient(&[file]).unwrap().index
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&first, rest)) = bytes.split_first() else { return };
    let words: Vec<&str> = WORDS.split(';').collect();
    let piece = |&byte: &u8| match byte.checked_sub(128) {
        Some(word) => format!(" {} ", words[usize::from(word) % words.len()]),
        None => char::from(byte).into(),
    };
    let sql = STARTS[usize::from(first) % STARTS.len()].to_owned()
        + &rest.iter().map(piece).collect::<String>();
    // A text in FROM is a path, which must not lead out of the empty folder or to standard input.
    if sql.contains(['\\', '$'])
        || sql.contains("'-'")
        || sql.split_once('\'').is_some_and(|it| it.1.contains('/') || it.1.contains(".."))
    {
        return;
    }
    // Other tables, such as a series, may have no end.
    if sql.to_lowercase().split("from").skip(1).any(|rest| !rest.starts_with(" t")) {
        return;
    }
    for batch in INDEX.query(&sql).into_iter().flatten().flatten() {
        (0..batch.rows()).flat_map(|row| batch.row(row)).for_each(|value| _ = value.to_string());
    }
});
