//! Files that earlier releases made still open, and can be changed. The scripts in `pinned/`
//! made them.

use std::fs;
use std::path::Path;

use crate::{Folder, stdout};

fn copy(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            fs::create_dir(&target).unwrap();
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

fn version_one() -> Folder {
    let folder = Folder::with("keys", (1..=50).map(|key| format!("{key}\n")).collect::<String>());
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pinned/1"), folder.path());
    folder
}

#[test]
fn an_index_of_version_one() {
    let folder = version_one();
    let query = |sql: &str| stdout(folder.run(&["query", "table.sift", sql]));
    let rows = fs::read_to_string(folder.path().join("table.csv")).unwrap();
    folder.run(&["verify", "table.sift"]).success();
    assert_eq!(query("FROM t"), rows);
    let condition =
        "word = 'w2' AND few >= 2 AND wah = 0 AND ratio > 1 AND list_contains(tags, 't0')";
    assert_eq!(query(&format!("SELECT id FROM t WHERE {condition}")), "id\n20.00\n");

    folder.piped(&["append", "table.sift", "-"], "id;day;new\n41,25;03/04/2025 10:00;x\n").code(1);
    folder.run(&["compact", "table.sift"]).success();
    assert_eq!(query("FROM t"), rows);
}

/// The large index of each version.
fn large_indexes() -> [Folder; 2] {
    ["1-large", "2-large"].map(|name| {
        let folder = Folder(tempfile::tempdir().unwrap());
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pinned").join(name), folder.path());
        folder
    })
}

fn version(folder: &Folder) -> u64 {
    let info = stdout(folder.run(&["info", "table.sift", "--json"]));
    serde_json::from_str::<serde_json::Value>(&info).unwrap()["version"].as_u64().unwrap()
}

/// `answers.txt` has paragraphs of a query and the rows that DuckDB gave for it.
fn assert_answers_as_duckdb(folder: &Folder) {
    let answers = fs::read_to_string(folder.path().join("answers.txt")).unwrap();
    assert!(answers.matches("\n\n").count() > 150);
    for paragraph in answers.split_inclusive("\n\n") {
        let (sql, expected) = paragraph.split_once('\n').unwrap();
        let printed = stdout(folder.run(&["query", "table.sift", sql]));
        assert_eq!(printed.split_once('\n').unwrap().1.trim_end(), expected.trim_end(), "{sql}");
    }
}

#[test]
fn large_indexes_have_every_layout_and_accelerator() {
    for folder in large_indexes() {
        folder.run(&["verify", "table.sift"]).success();
        for (condition, step) in [
            ("user = 123456", "Bloom filter, then"),
            ("word = 'word/619869'", "Bloom filter, then"),
            ("city = 'Molde'", "city (equality)"),
            ("few < 2", "few (range)"),
            ("score < 3", "rechecked on slices"),
            ("wah = 'x'", "wah (wah)"),
            ("list_contains(tags, 'a')", "tag bitmaps"),
        ] {
            let explain = format!("EXPLAIN SELECT count(*) FROM t WHERE {condition}");
            let plan = stdout(folder.run(&["query", "table.sift", &explain]));
            assert!(plan.contains(step) && plan.contains("blocks 7, segments 4"), "{plan}");
        }
    }
}

#[test]
fn large_indexes_answer_and_compact_to_the_latest_version() {
    for (number, folder) in (1..).zip(large_indexes()) {
        assert_eq!(version(&folder), number);
        assert_answers_as_duckdb(&folder);
        folder.run(&["compact", "table.sift"]).success();
        assert_eq!(version(&folder), 2);
        assert_answers_as_duckdb(&folder);
    }
}

#[test]
fn large_indexes_take_changes() {
    for folder in large_indexes() {
        let query = |sql: &str| stdout(folder.run(&["query", "table.sift", sql]));
        // The stored hashes of rows still tell which of them were taken in.
        folder.run(&["append", "table.sift", "last.csv"]).code(1);
        let last = fs::read_to_string(folder.path().join("last.csv")).unwrap();
        let note = if last.contains(",note\n") { "," } else { "" };
        let grown =
            format!("{last}300000,123456,new,Ås,1,20,true,,,0.125,,,,,,,,,a|new,,,7{note}\n");
        folder.piped(&["append", "table.sift", "-", "--resume"], grown).success();
        assert_eq!(
            query("SELECT id, price, tags FROM t WHERE user = 123456 AND id > 200000"),
            "id,price,tags\n200001,,\n300000,0.125,\"[a, new]\"\n"
        );
        assert_eq!(query("SELECT count(*) AS n FROM t WHERE id >= 218010"), "n\n21\n");
        assert_eq!(query("DELETE FROM t WHERE user = 123456 AND city = 'Ås'"), "12\n");
        folder.run(&["verify", "table.sift"]).success();
    }
}

#[test]
fn saved_structures_of_version_one() {
    let folder = version_one();
    for kind in ["bitmap", "bloom", "blocked", "counting", "scalable", "cuckoo", "fuse"] {
        assert_eq!(stdout(folder.run(&["match", kind, "keys", "-c"])), "50\n", "{kind}");
    }
    folder.run(&["add", "hll", "keys"]).success();
    assert!(stdout(folder.run(&["info", "hll", "--json"])).contains("\"count\":50"));
    assert_eq!(stdout(folder.piped(&["lookup", "count-min"], "7")), "7\t2\n");
    assert_eq!(stdout(folder.run(&["list", "top-k"])), "2\t7\n");
    assert_eq!(stdout(folder.run(&["complete", "words", "te"])), "teal\ntea\n");
    assert_eq!(stdout(folder.run(&["list", "networks"])), "10.0.0.0/8\tprivate\n2001:db8::/32\n");
}
