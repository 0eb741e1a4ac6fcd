//! Appends that make a column text.

use std::fs;
use std::path::PathBuf;

use bitsift_table::{Appended, Builder, DataType, Index, Repeats, Result};
use tempfile::TempDir;

use crate::{assert_mentions, folder_with, parquet_of, rows, types};

const TIMEOUT: &str = "{\"id\":9,\"x\":\"timeout\"}\n";

struct Log(TempDir);

impl Log {
    fn with(builder: &Builder, content: impl AsRef<[u8]>) -> Log {
        let log = Log(folder_with(&[("log", content)]));
        builder.build(&[log.0.path().join("log")], log.path()).unwrap();
        log
    }

    fn new(content: impl AsRef<[u8]>) -> Log {
        Log::with(&Builder::default(), content)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("t.sift")
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> [PathBuf; 1] {
        fs::write(self.0.path().join(name), content).unwrap();
        [self.0.path().join(name)]
    }

    fn append_with(&self, builder: &Builder, content: impl AsRef<[u8]>) -> Result<Appended> {
        builder.append(&self.file("more", content), self.path(), Repeats::Refuse)
    }

    fn append(&self, content: impl AsRef<[u8]>) -> Result<Appended> {
        self.append_with(&Builder::default(), content)
    }

    fn values(&self) -> Vec<String> {
        rows(&Index::open(self.path()).unwrap(), "SELECT x FROM t")
    }

    fn names(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path()).unwrap().map(|it| it.unwrap().path()).collect()
    }
}

fn typed(data_type: DataType) -> Builder<'static> {
    let mut builder = Builder::default();
    builder.read.types.push(("x".into(), data_type));
    builder
}

/// Long enough for the readers' quick loops to come to the `last` value.
fn csv(usual: &str, last: &str) -> String {
    format!("id,x\n{}2,{last}\n", format!("1,{usual}\n").repeat(100))
}

#[test]
fn values_that_print_as_written_become_text() {
    for (usual, last) in [
        ("200", "-9223372036854775808"),
        ("18446744073709551615", "0"),
        ("1.50", "-0.25"),
        ("true", "false"),
        ("2025-03-04", "0999-12-31"),
    ] {
        let log = Log::new(csv(usual, last) + "3,\n");
        let before = log.names();
        let done = log.append(TIMEOUT).unwrap();
        assert_eq!(types(&done.index), ["bigint", "text"]);
        assert_mentions(done.notices.concat(), &["column x was", "now text", "\"timeout\""]);
        assert_eq!(log.values()[99..], [usual, last, "NULL", "timeout"]);
        assert!(before.iter().all(|file| file.exists()));
        done.index.verify().unwrap();
    }
}

#[test]
fn others_are_refused_with_the_reason() {
    for (usual, last) in [
        ("1.25", "1.5"),
        ("1.25", "2"),
        ("1", "\"1,200,000\""),
        ("1", "10 000"),
        ("1", "+5"),
        ("1", "-0"),
        ("1.00", "-0.00"),
        ("1", "NA"),
        ("1", "1e3"),
        ("true", "TRUE"),
        ("2025-03-04", "2025/3/24"),
        ("2025-03-04 10:00:00", "2025-03-04T10:00:00"),
    ] {
        let (whole, appended) = (Log::new(csv(usual, last)), Log::new(csv(usual, usual)));
        appended.append(format!("id,x\n3,{last}\n")).unwrap();
        for log in [whole, appended] {
            let before = log.values();
            for builder in [Builder::default(), typed(DataType::Text)] {
                let error = log.append_with(&builder, TIMEOUT).map(|_| last).unwrap_err();
                assert_mentions(error, &["cannot become text", "as they were written"]);
            }
            assert_eq!(log.values(), before);
        }
    }
    let log = Log::new("id,x\n1,1.5\n");
    Index::open(log.path()).unwrap().execute("INSERT INTO t VALUES (2, 1.25)", &|| {}).unwrap();
    assert_mentions(log.append(TIMEOUT).unwrap_err(), &["cannot become text"]);
}

#[test]
fn delimited_text_widens_only_when_asked_and_a_chosen_type_never() {
    let (log, stray) = (Log::new("id,x\n1,7\n"), "id,x\n2,timeout\n");
    assert_mentions(log.append(stray).unwrap_err(), &["line 2", "DataType::Text"]);
    log.append_with(&typed(DataType::Text), stray).unwrap();
    log.append("id,x\n3,007\n").unwrap();
    assert_eq!(log.values(), ["7", "timeout", "007"]);

    let log = Log::with(&typed(DataType::BigInt), "id,x\n1,7\n");
    assert_mentions(log.append(TIMEOUT).unwrap_err(), &["does not fit"]);
    assert_mentions(
        log.append_with(&typed(DataType::Text), stray).unwrap_err(),
        &["cannot become"],
    );
}

#[test]
fn what_fits_keeps_the_type_and_other_faults_change_nothing() {
    let log = Log::new("{\"id\":1,\"x\":200}\n");
    assert_eq!(types(&log.append("{\"id\":2,\"x\":\"404\"}\n").unwrap().index), ["bigint"; 2]);
    assert!(log.append(format!("{TIMEOUT}{{\"id\":")).is_err());
    assert_eq!(types(&Index::open(log.path()).unwrap()), ["bigint"; 2]);
    let both = log.append("{\"id\":true,\"x\":\"N/A\"}\n").unwrap();
    assert_eq!(rows(&both.index, "FROM t"), ["1|200", "2|404", "true|N/A"]);
}

#[test]
fn parquet_values_have_no_spelling_to_lose() {
    let log = Log::new(parquet_of("id,x\n1,1e3\n2,2.5\n"));
    log.append(parquet_of("id,x\n3,timeout\n")).unwrap();
    assert_eq!(log.values(), ["1000.0", "2.5", "timeout"]);
}

#[test]
fn files_are_still_known_by_their_rows() {
    let mut lines = String::from("{\"id\":1,\"x\":200}\n{\"id\":2}\n{\"id\":3,\"x\":404}\n");
    let (log, first) = (Log::new(&lines), lines.clone());
    for more in [TIMEOUT, "{\"id\":4,\"x\":500}\n"] {
        lines += more;
        for rows in [1, 0] {
            let file = log.file("log", &lines);
            assert_eq!(
                Builder::default().append(&file, log.path(), Repeats::Resume).unwrap().rows,
                rows
            );
        }
    }
    assert_mentions(log.append(first).unwrap_err(), &["already taken in"]);
    assert_eq!(log.values(), ["200", "NULL", "404", "timeout", "500"]);
}

#[test]
fn a_key_may_become_text() {
    let log = Log::new("id,x\n1,7\n2,8\n");
    let file = log.file("more", "{\"id\":3,\"x\":7}\n{\"id\":4,\"x\":\"007\"}\n");
    let done = Builder::default().upsert(&file, log.path(), &["x"], Repeats::Refuse).unwrap();
    assert_eq!(rows(&done.index, "FROM t"), ["2|8", "3|7", "4|007"]);
}

#[test]
fn the_new_files_are_checked_and_the_budget_is_kept() {
    let log =
        Log::new(format!("id,x\n{}", String::from_iter((0..70_000).map(|n| format!("1,{n}\n")))));
    let small = Builder { memory: Some(2 << 20), ..Builder::default() };
    assert_mentions(log.append_with(&small, TIMEOUT).unwrap_err(), &["column x", "memory"]);
    log.append(TIMEOUT).unwrap();
    let file = log.names().into_iter().find(|it| it.extension().is_some_and(|it| it == "column"));
    let (file, mut bytes) = file.map(|it| (it.clone(), fs::read(it).unwrap())).unwrap();
    bytes[100] ^= 1;
    fs::write(file, bytes).unwrap();
    let error = Index::open(log.path()).unwrap().verify().unwrap_err();
    assert_mentions(error, &[".column", "damaged"]);
}
