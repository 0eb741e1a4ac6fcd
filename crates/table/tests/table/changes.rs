//! Append, delete, update and compact.

use std::fs;
use std::path::PathBuf;

use bitsift_table::{Appended, Builder, Index, Repeats, Result};
use tempfile::TempDir;

use crate::{assert_mentions, index, rows, types};

type Test<'a> = &'a dyn Fn(usize, &Row) -> bool;

struct Living {
    folder: TempDir,
    path: PathBuf,
    builder: Builder<'static>,
}

impl Living {
    fn with(builder: Builder<'static>, content: &str) -> Living {
        let folder = tempfile::tempdir().unwrap();
        let (file, path) = (folder.path().join("log.csv"), folder.path().join("log.sift"));
        fs::write(&file, content).unwrap();
        builder.build(&[file], &path).unwrap();
        Living {
            folder,
            path,
            builder: Builder { segment_rows: builder.segment_rows, ..Builder::default() },
        }
    }

    fn new(content: &str) -> Living {
        Living::with(Builder::default(), content)
    }

    fn append_as(
        &self,
        name: &str,
        content: impl AsRef<[u8]>,
        repeats: Repeats,
    ) -> Result<Appended> {
        let file = self.folder.path().join(name);
        fs::write(&file, content).unwrap();
        self.builder.append(&[file], &self.path, repeats)
    }

    fn append(&self, content: &str) -> Result<Appended> {
        self.append_as("more.csv", content, Repeats::Refuse)
    }

    fn open(&self) -> Index {
        Index::open(&self.path).unwrap()
    }

    fn edit(&self, sql: &str) -> Result<usize> {
        let batch = self.open().execute(sql, &|| {})?.next().unwrap()?;
        Ok(batch.value(0, 0).to_string().parse().unwrap())
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(&self.path).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        files.sort();
        files
    }
}

#[derive(Clone)]
struct Row {
    id: u64,
    n: Option<i64>,
    word: String,
}

fn check(index: &Index, model: &[Row], random: &mut fastrand::Rng) {
    let shown = |n: Option<i64>| n.map_or("NULL".into(), |n| n.to_string());
    let (from, bound) = (random.usize(..=model.len()), random.i64(-5..50));
    let page = model.iter().enumerate().skip(from).take(300);
    let expected: Vec<_> =
        page.map(|(at, it)| format!("{at}|{}|{}|{}", it.id, shown(it.n), it.word)).collect();
    assert_eq!(rows(index, &format!("SELECT rowid, * FROM t LIMIT 300 OFFSET {from}")), expected);
    assert_eq!(
        rows(
            index,
            &format!("SELECT rowid, * FROM t WHERE rowid >= {from} ORDER BY rowid LIMIT 300")
        ),
        expected
    );

    for (condition, least) in [("true".into(), None), (format!("n >= {bound}"), Some(bound))] {
        let chosen = || model.iter().filter(|it| it.n >= least);
        let numbers = || chosen().filter_map(|it| it.n);
        let totals =
            [numbers().reduce(|a, b| a + b), numbers().min(), numbers().max()].map(shown).join("|");
        let sql =
            format!("SELECT count(*), count(n), sum(n), min(n), max(n) FROM t WHERE {condition}");
        assert_eq!(
            rows(index, &sql),
            [format!("{}|{}|{totals}", chosen().count(), numbers().count())]
        );
        let mut counts = std::collections::BTreeMap::new();
        chosen().for_each(|it| *counts.entry(&it.word).or_insert(0) += 1);
        let sql = format!("SELECT word, count(*) FROM t WHERE {condition} GROUP BY 1 ORDER BY 1");
        assert_eq!(
            rows(index, &sql),
            counts.iter().map(|(word, n)| format!("{word}|{n}")).collect::<Vec<_>>()
        );
    }
    let info = index.info().unwrap();
    assert_eq!(
        (info.rows, info.columns[1].nulls),
        (model.len() as u64, model.iter().filter(|it| it.n.is_none()).count() as u64)
    );
}

#[test]
fn random_changes_agree_with_a_plain_list() {
    for (seed, most_rows, segment_rows, steps) in
        [(1, 9, 20, 120), (2, 300, 1000, 80), (3, 90_000, 200_000, 14)]
    {
        let (mut random, mut next_id) = (fastrand::Rng::with_seed(seed), 1);
        let table = Living::with(
            Builder { segment_rows: Some(segment_rows), ..Builder::default() },
            "id,n,word\n0,0,w0\n",
        );
        let mut model = vec![Row { id: 0, n: Some(0), word: "w0".into() }];
        for _ in 0..steps {
            let (before, rows_before, pick) = (table.open(), model.clone(), random.u64(..12));
            let (condition, holds): (String, Test) = match random.u8(..5) {
                0 => (format!("word = 'w{pick}'"), &|_, it| it.word == format!("w{pick}")),
                1 => (format!("n < {pick}"), &|_, it| it.n.is_some_and(|n| n < pick as i64)),
                2 => (format!("rowid % 12 = {pick}"), &|at, _| at as u64 % 12 == pick),
                3 => (format!("rowid = {pick}"), &|at, _| at as u64 == pick),
                _ => {
                    (format!("id * 12 < {}", pick * next_id), &|_, it| it.id * 12 < pick * next_id)
                }
            };
            let side = |wanted| {
                model
                    .iter()
                    .enumerate()
                    .filter(|(at, it)| holds(*at, it) == wanted)
                    .map(|(_, it)| it.clone())
                    .collect()
            };
            let (matched, others): (Vec<Row>, Vec<Row>) = (side(true), side(false));
            match random.u8(..10) {
                0..5 => {
                    let ids = next_id..next_id + random.u64(1..most_rows);
                    let row = |id| Row {
                        id,
                        n: Some(random.i64(-9..50)).filter(|&n| n > -5),
                        word: format!("w{}", random.u8(..12)),
                    };
                    let new: Vec<Row> = ids.clone().map(row).collect();
                    let line = |it: &Row| {
                        format!(
                            "{},{},{}\n",
                            it.word,
                            it.id,
                            it.n.map_or(String::new(), |n| n.to_string())
                        )
                    };
                    table
                        .append(
                            &("word,ID,n\n".to_owned() + &new.iter().map(line).collect::<String>()),
                        )
                        .unwrap();
                    model.extend(new);
                    next_id = ids.end;
                }
                5..7 => {
                    assert_eq!(
                        table.edit(&format!("DELETE FROM t WHERE {condition}")).unwrap(),
                        matched.len()
                    );
                    model = others;
                }
                7..9 => {
                    let sql =
                        format!("UPDATE t SET n = n + 1, word = 'w' || id % 3 WHERE {condition}");
                    assert_eq!(table.edit(&sql).unwrap(), matched.len());
                    let update = |it: Row| Row {
                        n: it.n.map(|n| n + 1),
                        word: format!("w{}", it.id % 3),
                        ..it
                    };
                    model = others.into_iter().chain(matched.into_iter().map(update)).collect();
                }
                _ => assert_eq!(
                    table.builder.compact(&table.path).unwrap().info().unwrap().deleted,
                    0
                ),
            }
            table.open().verify().unwrap();
            check(&table.open(), &model, &mut random);
            check(&before, &rows_before, &mut random);
        }
    }
}

#[test]
fn types_widen_and_new_columns_are_null_in_old_rows() {
    let table = Living::new(
        "a,b,day,blank,wide,\n1,2,2025-03-04,,1,\n-3,4,,,99999999999999999999,\n0,0,,,0,\n",
    );
    table.append("a,b,day,blank,wide,new\n0.5,1e3,2025-03-04 10:00,true,0.5,7\n").unwrap();
    table.append("a,new\n0.125,NA\n").unwrap();
    let expected = [
        "1.000|2.0|2025-03-04 00:00:00|NULL|1.0|NULL",
        "-3.000|4.0|NULL|NULL|99999999999999999999.0|NULL",
        "0.000|0.0|NULL|NULL|0.0|NULL",
        "0.500|1000.0|2025-03-04 10:00:00|true|0.5|7",
        "0.125|NULL|NULL|NULL|NULL|NULL",
    ];
    for index in [table.open(), table.builder.compact(&table.path).unwrap()] {
        assert_eq!(
            types(&index),
            ["decimal(22,3)", "double", "timestamp", "boolean", "decimal(38,1)", "bigint"]
        );
        assert_eq!(rows(&index, "FROM t"), expected);
        assert_eq!(
            rows(
                &index,
                "SELECT sum(a), sum(b) FROM t WHERE a <= 1 AND b < 5 AND wide > 0.5 AND new IS NULL"
            ),
            ["-2.000|6.0"]
        );
    }
}

#[test]
fn what_would_be_lost_is_refused_with_its_line_and_changes_nothing() {
    let table = Living::new("n,big,ratio,day\n1,9007199254740993,1e0,2025-03-04\n");
    let before = table.files();
    for (column, good, bad) in [
        ("n", "2", "abc"),
        ("n", "2", "007"),
        ("big", "2", "1.5e0"),
        ("ratio", "2", "9007199254740993"),
        ("day", "2025-03-05", "7"),
    ] {
        assert_mentions(
            table.append(&format!("{column}\n{good}\n{bad}\n")).unwrap_err(),
            &[&format!("column {column}"), "line 3", bad],
        );
    }
    assert_mentions(
        table.append(&format!("n,big\n{}1,2,3\n", "1,2\n".repeat(50_000))).unwrap_err(),
        &["line 50002"],
    );
    assert_mentions(table.edit("UPDATE t SET n = big * big").unwrap_err(), &["overflows"]);
    assert_mentions(table.edit("UPDATE t SET day = 'soon'").unwrap_err(), &["'soon'"]);
    assert!(table.files() == before);
    assert_mentions(
        index("n\n1\n").execute("DELETE FROM t", &|| {}).unwrap_err(),
        &["never a data file"],
    );
}

#[test]
fn later_files_are_read_as_the_first_was() {
    let mut builder = Builder::default();
    builder.read.nulls.push("-".into());
    builder.read.tags.push(("tags".into(), Some("/".into())));
    let table = Living::with(builder, "day;price;code;tags\n3/25/2025;1,5;x;a\n");
    let index =
        table.append("day;price;code;tags\n03/04/2025;1.234;1.50;a,b/c\n-;-;-;-\n").unwrap().index;
    assert_eq!(
        rows(&index, "FROM t OFFSET 1"),
        ["2025-03-04|1234.0|1.50|['a,b', c]", "NULL|NULL|NULL|NULL"]
    );
}

#[test]
fn a_job_that_is_run_again_doubles_nothing() {
    let table = Living::new("n,word\n1,a\n2,b\n");
    let mut parquet = Vec::new();
    index("word,n\na,1\nb,2\nc,3.5\n")
        .query("FROM t")
        .unwrap()
        .write_parquet(&mut parquet)
        .unwrap()
        .unwrap();
    assert_mentions(
        table.append("N;word\r\n1;a\r\n2;b").unwrap_err(),
        &["already taken in", "log.csv", "`Repeats::Force`"],
    );
    assert_mentions(
        table.append_as("p", &parquet, Repeats::Refuse).unwrap_err(),
        &["first 2 rows", "`Repeats::Resume`"],
    );
    assert_eq!(
        [(); 2].map(|()| table.append_as("p", &parquet, Repeats::Resume).unwrap().rows),
        [1, 0]
    );
    assert_eq!(table.append("n,word\n1,a\n1e3,b\n").unwrap().rows, 2);
    assert!(table.append("n,word\n1,a\n2,b\n").is_err());
    assert_eq!(
        table.append_as("more.csv", "n,word\n1,a\n2,b\n", Repeats::Force).unwrap().index.rows(),
        7
    );
}

#[test]
fn a_log_that_was_read_in_mid_line_is_not_taken_twice() {
    let table = Living::new("n\n1\n2");
    assert_eq!(table.open().changed_sources().len(), 0);
    assert_mentions(
        table.append_as("log.csv", "n\n1\n23\n4\n", Repeats::Resume).unwrap_err(),
        &["row 2", "cut short"],
    );
    assert_eq!(table.open().changed_sources().len(), 1);
    assert_eq!(table.append_as("log.csv", "n\n1\n2\n4\n", Repeats::Resume).unwrap().rows, 1);
    assert_eq!(table.open().changed_sources().len(), 0);
}

#[test]
fn after_compaction_no_file_has_a_deleted_value() {
    let mut builder = Builder::default();
    builder.read.tags.push(("tags".into(), None));
    let table =
        Living::with(builder, &format!("name,tags\nSecret,Secret\n{}", "plain,a\n".repeat(100)));
    // Elements are stored with each byte one higher.
    let has_secret = || {
        table
            .files()
            .iter()
            .flat_map(|(_, bytes)| bytes.windows(6))
            .any(|it| it == b"Secret" || it == b"Tfdsfu")
    };
    assert_eq!(
        table.edit("UPDATE t SET name = name WHERE name = 'plain' AND rowid < 50").unwrap(),
        49
    );
    assert_eq!(table.edit("DELETE FROM t WHERE name = 'Secret'").unwrap(), 1);
    assert!(
        has_secret() && table.open().count_with_notices("name = 'secret'").unwrap().1.is_empty()
    );
    assert_eq!(table.builder.compact(&table.path).unwrap().rows(), 100);
    assert!(!has_secret() && table.files().len() == 2);
}

#[test]
fn small_segments_merge_by_themselves() {
    let table = Living::new("n\n0\n");
    let counts = (1..100)
        .map(|n| table.append(&format!("n\n{n}\n")).unwrap().index.info().unwrap().segments);
    assert!(counts.max() <= Some(10));
    assert_eq!(table.open().count("n = rowid").unwrap(), 100);
}

#[test]
fn a_log_that_was_edited_is_not_taken_twice() {
    for edited in [
        "id,v\n1,a\n2,B\n3,c\n4,d\n5,e\n",
        "id,v\n1,a\n3,c\n4,d\n",
        "id,v\n1,a\n",
        "id,v,w\n1,a,x\n2,b,x\n3,c,x\n4,d,x\n",
    ] {
        let table = Living::new("id,v\n1,a\n2,b\n3,c\n4,d\n");
        assert_mentions(
            table.append_as("log.csv", edited, Repeats::Resume).unwrap_err(),
            &["no longer begins"],
        );
        assert_eq!(
            table.append_as("log.csv", "id,v\n7,a\n8,b\n", Repeats::Resume).unwrap().rows,
            2
        );
    }
    let torn = Living::new("id,v\n2,2").append_as("log.csv", "id,v\n2,20\n3,30\n", Repeats::Resume);
    assert_mentions(torn.unwrap_err(), &["cut short"]);
    let coins = Living::new(&format!("side\n{}", "heads\ntails\n".repeat(20)));
    assert_eq!(
        coins.append_as("log.csv", "side\ntails\nheads\n", Repeats::Resume).unwrap().rows,
        2
    );
}

#[test]
fn an_append_reads_what_indexing_the_files_together_would() {
    let appended = |first: &str, second: &str| {
        Living::new(first).append(second).map(|it| rows(&it.index, "SELECT v FROM t"))
    };
    assert_eq!(appended("id;v\n1;1,5\n", "id,v\n3,1.234\n").unwrap(), ["1.500", "1.234"]);
    assert_eq!(appended("id;v\n1;1,5\n", "{\"v\": 1.234}\n").unwrap(), ["1.500", "1.234"]);
    assert_mentions(
        appended("id,v\n1,1.5\n", "id;v\n2;1,234\n").unwrap_err(),
        &["`DecimalMark::Comma`"],
    );
    assert_eq!(appended("id,v\n1,NA\n", "id,v\n3,5\n").unwrap(), ["NULL", "5"]);
    assert_eq!(appended("id,v\n1,NA\n", "id,v\n3,NO\n").unwrap(), ["NA", "NO"]);
    assert_mentions(
        appended("id,v\n1,2\n", "5,6\n7,8\n").unwrap_err(),
        &["no column of the index"],
    );

    let table = Living::new("id,year\n1,2025\n");
    fs::create_dir(table.folder.path().join("year=2026")).unwrap();
    assert_eq!(
        table
            .append_as("year=2026/a.csv", "id\n2\n", Repeats::Refuse)
            .unwrap()
            .index
            .count("year = 2026")
            .unwrap(),
        1
    );
}

#[test]
fn an_update_widens_a_scale_that_was_only_inferred() {
    let table = Living::new("id,v\n1,0.1\n2,0.2\n");
    table.edit("UPDATE t SET v = round(v / 3, 1) WHERE id = 2").unwrap();
    assert_eq!(types(&table.open())[1], "decimal(18,1)");
    table.edit("UPDATE t SET v = v * 1.1 WHERE id = 1").unwrap();
    assert_eq!(rows(&table.open(), "SELECT v FROM t"), ["0.10", "0.11"]);

    let mut builder = Builder::default();
    builder.read.types.push(("v".into(), "decimal(9,1)".parse().unwrap()));
    let table = Living::with(builder, "v\n0.1\n");
    table.edit("UPDATE t SET v = 0.26").unwrap();
    assert_eq!(rows(&table.open(), "FROM t"), ["0.3"]);
}

#[test]
fn stored_counts_leave_out_deleted_rows_however_often_they_are_asked() {
    let age = |id: u32| (!id.is_multiple_of(11)).then_some(id % 1000 * (id % 7) % 73);
    let line = |id| {
        format!("{id},{},p{}\n", age(id).map_or(String::new(), |it| it.to_string()), id % 2000)
    };
    let living =
        Living::new(&format!("id,age,page\n{}", (0..150_000).map(line).collect::<String>()));
    living.edit("DELETE FROM t WHERE id % 7 = 0 OR id > 140000").unwrap();
    let index = living.open();
    let tests: [(&str, &dyn Fn(u32) -> bool); 4] = [
        ("age BETWEEN 9 AND 36", &|id| age(id).is_some_and(|it| (9..=36).contains(&it))),
        ("age NOT IN (0, 4, 72)", &|id| age(id).is_some_and(|it| ![0, 4, 72].contains(&it))),
        ("page LIKE '%99'", &|id| id % 100 == 99),
        ("id >= 0", &|_| true),
    ];
    for (condition, passes) in tests.iter().cycle().take(12) {
        let expected = (0..=140_000).filter(|&id| id % 7 != 0 && passes(id)).count();
        let sql = format!("SELECT count(*) FROM t WHERE {condition}");
        assert_eq!(rows(&index, &sql), [expected.to_string()], "{condition}");
    }
}
