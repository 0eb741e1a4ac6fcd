//! Files that earlier releases made still open, and can be changed. `pinned/make` made them.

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
