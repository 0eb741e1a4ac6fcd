//! The index on disk: whole or absent, and never wrong when damaged.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bitsift_envelope::Format;
use bitsift_table::{Builder, Error, Index};
use tempfile::TempDir;

use crate::{assert_mentions, rows, try_cells};

/// A folder with `data.csv`, and the place for its index.
fn setting(csv: &str) -> (TempDir, [PathBuf; 1], PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let (source, index) = (folder.path().join("data.csv"), folder.path().join("data.sift"));
    fs::write(&source, csv).unwrap();
    (folder, [source], index)
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(directory).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

#[test]
fn every_byte_of_a_small_index_is_checked() {
    damage(30, 1);
}

#[test]
fn damage_in_pages_that_a_query_does_not_read_does_not_stop_it() {
    assert!(damage(6000, 251) > 0);
}

/// Flips and cuts every file at each `step`. Returns how many queries were still answered, rightly.
fn damage(count: usize, step: usize) -> usize {
    let rows: String =
        (0..count).map(|row| format!("{},k{},{}\n", row * 37 % 1009, row % 5, row % 3)).collect();
    let (_folder, source, path) = setting(&format!("n,kind,m\n{rows}"));
    let builder = Builder { segment_rows: Some(count / 3 * 2), ..Builder::default() };
    builder
        .build(&source, &path)
        .unwrap()
        .index
        .execute("DELETE FROM t WHERE n % 9 = 1", &|| {})
        .unwrap();
    let queries = [
        "SELECT count(*) FROM t WHERE kind = 'k1'",
        "SELECT m, sum(n) FROM t GROUP BY m",
        "FROM t WHERE n = 7",
    ];
    let right = queries.map(|sql| try_cells(&Index::open(&path).unwrap(), sql).unwrap());

    let mut answered = 0;
    for file in files(&path) {
        let (sound, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
        let near_the_end = sound.len().saturating_sub(200)..sound.len();
        for at in (0..sound.len()).step_by(step).chain(near_the_end) {
            let mut flipped = sound.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped, &sound[..at]] {
                fs::write(&file, damaged).unwrap();
                assert_mentions(
                    Index::open(&path).and_then(|index| index.verify()).unwrap_err(),
                    &[name, "damaged"],
                );
                for (sql, right) in queries.iter().zip(&right) {
                    if let Ok(found) = Index::open(&path).and_then(|index| try_cells(&index, sql)) {
                        assert_eq!(&found, right, "byte {at} of {name}");
                        answered += 1;
                    }
                }
            }
        }
        fs::write(&file, sound).unwrap();
    }
    answered
}

#[test]
fn a_segment_of_another_index_is_damage() {
    let [ours, theirs] = ["v\n1\n2\n", "v\n2\n1\n"].map(|csv| {
        let (folder, source, path) = setting(csv);
        Builder::default().build(&source, &path).unwrap();
        (folder, path)
    });
    fs::copy(&files(&theirs.1)[0], &files(&ours.1)[0]).unwrap();
    assert_mentions(Index::open(&ours.1).unwrap().count("v = 1").unwrap_err(), &["damaged"]);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let newer = Format { name: "index", tag: *b"INDX", version: 99 };
    fs::write(folder.path().join("manifest"), newer.seal(b"")).unwrap();
    assert_mentions(
        Index::open(folder.path()).unwrap_err(),
        &["index format version 99", "upgrade"],
    );
}

#[test]
fn a_failed_build_changes_nothing() {
    let (folder, source, path) = setting("a,b\n1,2\n3\n");
    let replacing = Builder { replace: true, ..Builder::default() };
    assert!(replacing.build(&source, &path).is_err());
    assert_eq!(files(folder.path()), source);

    fs::write(&source[0], "a\n1\n").unwrap();
    let old = replacing.build(&source, &path).unwrap().index;
    fs::write(&source[0], "a\n2\n").unwrap();
    assert_mentions(Builder::default().build(&source, &path).unwrap_err(), &["`replace`"]);
    let stopping = Builder { observer: Some(&|_| ControlFlow::Break(())), ..replacing.clone() };
    assert!(matches!(stopping.build(&source, &path), Err(Error::Interrupted)));
    assert_eq!(rows(&Index::open(&path).unwrap(), "FROM t"), ["1"]);

    let new = replacing.build(&source, &path).unwrap().index;
    assert_eq!([rows(&old, "FROM t"), rows(&new, "FROM t")], [["1"], ["2"]]);
    assert_eq!((files(folder.path()).len(), files(&path).len()), (2, 2));
}

#[test]
fn only_an_index_is_ever_replaced() {
    let (folder, source, path) = setting("a\n1\n");
    fs::create_dir(&path).unwrap();
    fs::write(path.join("manifest"), "a ship's").unwrap();
    for precious in [&path, &source[0], folder.path()] {
        let error =
            Builder { replace: true, ..Builder::default() }.build(&source, precious).unwrap_err();
        assert_mentions(error, &["not an index"]);
    }
    assert_eq!(fs::read(path.join("manifest")).unwrap(), b"a ship's");
}
