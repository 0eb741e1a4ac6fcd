//! Appends that replace rows by key.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use bitsift_table::{Builder, Index, Repeats, Result, Upserted};
use tempfile::TempDir;

use crate::{assert_mentions, folder_with, parquet_of, rows, types};

struct Keyed {
    folder: TempDir,
    path: PathBuf,
    builder: Builder<'static>,
}

impl Keyed {
    fn with(builder: Builder<'static>, content: &str) -> Keyed {
        let folder = folder_with(&[("first.csv", content)]);
        let path = folder.path().join("t.sift");
        builder.build(&[folder.path().join("first.csv")], &path).unwrap();
        Keyed { folder, path, builder }
    }

    fn new(content: &str) -> Keyed {
        Keyed::with(Builder::default(), content)
    }

    fn upsert_files(
        &self,
        files: &[(&str, impl AsRef<[u8]>)],
        key: &[&str],
        repeats: Repeats,
    ) -> Result<Upserted> {
        let write = |(name, content): &(&str, _)| {
            let file = self.folder.path().join(name);
            fs::write(&file, content).unwrap();
            file
        };
        self.builder.upsert(&Vec::from_iter(files.iter().map(write)), &self.path, key, repeats)
    }

    fn upsert(&self, content: &str, key: &[&str]) -> Result<Upserted> {
        self.upsert_files(&[("more.csv", content)], key, Repeats::Refuse)
    }

    fn rows(&self) -> Vec<String> {
        rows(&Index::open(&self.path).unwrap(), "FROM t ORDER BY ALL")
    }
}

#[test]
fn random_upserts_agree_with_a_plain_list() {
    type Row = [String; 3];
    let csv = |rows: &[Row]| {
        format!("n,word,v\n{}", String::from_iter(rows.iter().map(|it| it.join(",") + "\n")))
    };
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (key, places): (&[&str], &[usize]) =
            [(&["n"][..], &[0][..]), (&["WORD"], &[1]), (&["word", "n"], &[0, 1])]
                [seed as usize % 3];
        let builder = Builder {
            segment_rows: Some([7, 40, 1000][random.usize(..3)]),
            sort_by: Vec::from_iter((seed % 2 == 1).then(|| "v".into())),
            ..Builder::default()
        };
        // Far apart, numbers are no longer looked up in a bitmap.
        let step = [1, 1_000_000_007_000_003][random.usize(..2)];
        let mut draw = |most: usize| -> Vec<Row> {
            let count = random.usize(1..most);
            let row = |_| {
                let (n, word) = (random.i64(-9..30) * step, random.u8(..25));
                [n.to_string(), format!("w{word}"), random.u16(..).to_string()]
            };
            (0..count).map(row).collect()
        };
        let key_of = |row: &Row| Vec::from_iter(places.iter().map(|&at| row[at].clone()));
        let mut model = draw(100);
        let table = Keyed::with(builder, &csv(&model));
        for _ in 0..4 {
            let (first, second) = (draw(60), draw(10));
            let latest: HashMap<_, _> =
                first.iter().chain(&second).map(|it| (key_of(it), it.clone())).collect();
            for _ in 0..2 {
                let (stored, before) =
                    (HashSet::<_>::from_iter(model.iter().map(key_of)), model.len());
                model.retain(|row| !latest.contains_key(&key_of(row)));
                let added = latest.keys().filter(|key| !stored.contains(*key)).count();
                let counts = [latest.len(), added, before - model.len()].map(|it| it as u64);
                model.extend(latest.values().cloned());

                let files = [("a.csv", csv(&first)), ("b.csv", csv(&second))];
                let done = table.upsert_files(&files, key, Repeats::Refuse).unwrap();
                assert_eq!([done.rows, done.added, done.replaced], counts, "seed {seed}");
                let mut expected = Vec::from_iter(model.iter().map(|it| it.join("|")));
                let mut found = table.rows();
                expected.sort();
                found.sort();
                assert_eq!(found, expected, "seed {seed}");
                done.index.verify().unwrap();
            }
        }
    }
}

#[test]
fn keys_match_by_value_when_their_column_widens() {
    let table = Keyed::new("id,day,v\n1,2025-03-04,a\n2,2025-03-04,b\n0,2025-03-05,c\n");
    let key = ["id", "day"];
    let done = table.upsert("id,day,v\n1.0,2025-03-04 00:00,d\n2.5,2025-03-04 10:00,e\n", &key);
    assert_eq!(done.map(|it| (it.added, it.replaced)).unwrap(), (1, 1));
    let done = table.upsert("id,day,v\n2e0,2025-03-04,f\n-0.0,2025-03-05,g\n", &key).unwrap();
    assert_eq!(types(&done.index), ["double", "timestamp", "text"]);
    assert_eq!(rows(&done.index, "SELECT v FROM t ORDER BY v"), ["d", "e", "f", "g"]);
}

#[test]
fn few_keys_are_found_among_many() {
    let lines = String::from_iter((0..70_000).map(|n| format!("{n},w{n},old\n")));
    let table = Keyed::new(&format!("n,word,v\n{lines},,old\n"));
    for key in [&["word"][..], &["n"], &["n", "word"]] {
        let done =
            table.upsert("n,word,v\n0,w0,new\n69999,w69999,new\n-1,a,new\n70000,z,new\n", key);
        let index = done.unwrap().index;
        assert_eq!(
            rows(&index, "SELECT v, count(*) FROM t GROUP BY v ORDER BY v"),
            ["new|4", "old|69999"]
        );
    }
}

#[test]
fn a_sorted_segment_keeps_nothing_of_the_rows_that_it_leaves_out() {
    let builder = Builder { sort_by: vec!["v".into()], ..Builder::default() };
    let table = Keyed::with(builder, "id,v\n1,a\n");
    let lines = String::from_iter((0..5000).map(|n| format!("{},superseded{n}\n", n % 2)));
    table.upsert(&format!("id,v\n{lines}0,y\n1,z\n"), &["id"]).unwrap();
    assert_eq!(table.rows(), ["0|y", "1|z"]);
    for entry in fs::read_dir(&table.path).unwrap() {
        assert!(entry.unwrap().metadata().unwrap().len() < 2000);
    }
}

#[test]
fn both_zeros_are_one_key_in_a_sorted_index() {
    let builder = Builder { sort_by: vec!["v".into()], ..Builder::default() };
    let table = Keyed::with(builder, "x,v\n1e0,5\n");
    let done = table.upsert("x,v\n0.0,9\n-0.0,1\n", &["x"]).unwrap();
    assert_eq!(rows(&done.index, "SELECT v FROM t ORDER BY v"), ["1", "5"]);
}

#[test]
fn texts_are_keys_as_written_under_any_name() {
    let table = Keyed::new("rowid,\"a\"\"; b\",key0\n5,007,x\n5,7,y\n5,,z\n");
    table.upsert("rowid,\"a\"\"; b\",key0\n5,7,new\n5,\"\",empty\n", &["a\"; b", "rowid"]).unwrap();
    assert_eq!(table.rows(), ["5||empty", "5|007|x", "5|7|new", "5|NULL|z"]);
}

#[test]
fn a_null_key_names_its_row_and_changes_nothing() {
    let table = Keyed::new("id,v,tags\n1,a,\n");
    let good = ("good.csv", b"id,v\n1,b\n2,c\n".to_vec());
    for (name, content, row) in [
        ("bad.csv", b"id,v\n3,d\n4,e\n,f\n".to_vec(), "row 3"),
        ("marker.csv", b"id,v\nNA,d\n".to_vec(), "row 1"),
        ("lacking.csv", b"v\nd\n".to_vec(), "row 1"),
        ("gap.jsonl", b"{\"id\":3}\n{\"v\":\"d\"}\n{\"id\":4}\n".to_vec(), "row 2"),
        ("end.jsonl", b"{\"id\":3}\n{\"v\":\"d\"}\n".to_vec(), "row 2"),
        ("bad.parquet", parquet_of("id,v\n3,d\n,e\n"), "row 2"),
    ] {
        for repeats in [Repeats::Refuse, Repeats::Resume] {
            let error =
                table.upsert_files(&[good.clone(), (name, content.clone())], &["id"], repeats);
            assert_mentions(error.unwrap_err(), &[name, row, "NULL", "column id"]);
        }
    }
    assert_mentions(table.upsert("id,di\n1,1\n", &["di"]).unwrap_err(), &["no column \"di\""]);
    assert_mentions(table.upsert("id\n1\n", &[]).unwrap_err(), &["at least one column"]);
    assert_eq!(table.rows(), ["1|a|NULL"]);
    assert_eq!(fs::read_dir(&table.path).unwrap().count(), 2);
}

#[test]
fn a_file_may_set_earlier_values_again() {
    for repeats in [Repeats::Refuse, Repeats::Resume, Repeats::Force] {
        for names in [["today.csv"; 3], ["1.csv", "2.csv", "3.csv"]] {
            let table = Keyed::new("id,v\n1,on\n");
            for (name, value) in names.into_iter().zip(["on", "off", "on"]) {
                let file = [(name, format!("id,v\n1,{value}\n"))];
                table.upsert_files(&file, &["id"], repeats).unwrap();
                assert_eq!(table.rows(), [format!("1|{value}")]);
            }
        }
    }
}

#[test]
fn resuming_takes_what_is_new_at_each_path() {
    let table = Keyed::new("id,v\n1,a\n");
    let resume =
        |content: &str| table.upsert_files(&[("log.csv", content)], &["id"], Repeats::Resume);
    assert_eq!(resume("id,v\n2,b\n3,c\n").unwrap().rows, 2);
    Index::open(&table.path).unwrap().execute("DELETE FROM t WHERE id = 2", &|| {}).unwrap();
    assert_eq!(resume("id,v\n2,b\n3,c\n").unwrap().rows, 0);
    assert_mentions(resume("id,v\n2,b\n3,c\n1,d\n,e\n").unwrap_err(), &["row 4"]);
    assert_eq!(resume("id,v\n2,b\n3,c\n1,d\n").unwrap().rows, 1);
    assert_eq!(table.rows(), ["1|d", "3|c"]);
    // An edited file is taken whole.
    assert_eq!(resume("id,v\n2,b\n3,x\n1,d\n").unwrap().rows, 3);
    assert_eq!(table.rows(), ["1|d", "2|b", "3|x"]);
}

#[test]
fn lost_columns_and_a_forgotten_key_get_notices() {
    let table = Keyed::new("id,v,w\n1,a,b\n");
    assert_eq!(table.upsert("id,v,w\n1,c,\n", &["id"]).unwrap().notices, [""; 0]);
    assert_mentions(
        table.upsert("id,v\n1,d\n", &["id"]).unwrap().notices.concat(),
        &["NULL in them: w"],
    );
    let file = table.folder.path().join("more.csv");
    assert!(table.builder.append(&[&file], &table.path, Repeats::Refuse).is_err());
    let appended = table.builder.append(&[&file], &table.path, Repeats::Force).unwrap();
    assert_mentions(appended.notices.concat(), &["by the key id"]);
    assert_eq!(table.rows(), ["1|d|NULL", "1|d|NULL"]);
}
