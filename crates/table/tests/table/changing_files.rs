//! Files that another program writes while they are read.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Once;

use bitsift_table::{Builder, Index, Repeats, Result};

use crate::{assert_mentions, folder_with, parquet_of, rows};

const ROWS: usize = 40_000;

fn csv(digit: u8, rows: usize) -> String {
    (0..rows).fold("id,v\n".to_owned(), |text, id| text + &format!("{id},{digit}\n"))
}

fn json(value: &str, rows: usize) -> Vec<u8> {
    (0..rows).flat_map(|id| format!("{{\"id\":{id},\"v\":{value}}}\n").into_bytes()).collect()
}

/// Indexes `content`, or appends it, and calls `change` once some of it is read.
fn read_while(content: &[u8], appends: bool, change: impl Fn(&Path) + Sync) -> Result<Index> {
    let folder = folder_with(&[("data", content), ("empty.csv", b"id,v\n")]);
    let ([file, empty, path], once) =
        (["data", "empty.csv", "t.sift"].map(|it| folder.path().join(it)), Once::new());
    let observer = |_| {
        once.call_once(|| change(&file));
        ControlFlow::Continue(())
    };
    let builder =
        Builder { observer: Some(&observer), memory: Some(2 << 20), ..Builder::default() };
    if !appends {
        return builder.build_transient(&[&file]).map(|built| built.index);
    }
    Builder::default().build(&[empty], &path).unwrap();
    let appended = builder.append(&[&file], &path, Repeats::Refuse);
    assert!(appended.is_ok() || Index::open(&path).unwrap().rows() == 0);
    appended.map(|it| it.index)
}

#[test]
fn a_file_that_is_written_over_is_an_error() {
    let formats: [&dyn Fn(u8, usize) -> Vec<u8>; 3] = [
        &|digit, rows| csv(digit, rows).into(),
        &|digit, rows| json(&digit.to_string(), rows),
        &|digit, rows| parquet_of(&csv(digit, rows)),
    ];
    for (format, appends) in formats.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (old, same_size, longer) = (format(1, ROWS), format(2, ROWS), format(2, 2 * ROWS));
        let changes: [&(dyn Fn(&Path) + Sync); 5] = [
            &|file| std::fs::write(file, &longer).unwrap(),
            &|file| std::fs::write(file, &old[..old.len() / 2]).unwrap(),
            &|file| std::fs::write(file, "").unwrap(),
            &|file| {
                let then = file.metadata().unwrap().modified().unwrap();
                let mut file = std::fs::File::options().write(true).open(file).unwrap();
                file.write_all(&same_size).and_then(|()| file.set_modified(then)).unwrap();
            },
            &|file| {
                std::fs::write(file.with_extension("new"), &same_size).unwrap();
                std::fs::rename(file.with_extension("new"), file).unwrap();
            },
        ];
        for change in changes {
            assert_mentions(
                read_while(&old, appends, change).unwrap_err(),
                &["data changed while"],
            );
        }
    }
}

#[test]
fn values_of_another_shape_in_the_second_reading_are_an_error() {
    for (old, new) in [("111", "[1]"), ("[1]", "111")] {
        let change = |file: &Path| std::fs::write(file, json(new, 9)).unwrap();
        assert_mentions(read_while(&json(old, 9), false, change).unwrap_err(), &["changed while"]);
    }
}

#[test]
fn a_log_that_grows_is_read_as_it_was() {
    for (old, more) in [(csv(1, ROWS).into(), b"7,2\n".into()), (json("1", ROWS), json("2", 9))] {
        let grow = |file: &Path| {
            std::fs::File::options().append(true).open(file).unwrap().write_all(&more).unwrap()
        };
        for appends in [false, true] {
            let index = read_while(&old, appends, grow).unwrap();
            assert_eq!(rows(&index, "SELECT v, count(*) FROM t GROUP BY v"), [format!("1|{ROWS}")]);
        }
    }
}
