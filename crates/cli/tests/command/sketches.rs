//! Filters, sketches and `--approx`.

use std::fs;
use std::ops::Range;

use serde_json::Value;

use crate::{Folder, stderr, stdout};

fn keys(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("key {number}\n")).collect()
}

impl Folder {
    fn words(&self, command: &str, input: impl Into<Vec<u8>>) -> assert_cmd::assert::Assert {
        self.piped(&command.split(' ').collect::<Vec<_>>(), input)
    }

    fn number(&self, command: &str, input: String) -> u32 {
        stdout(self.words(command, input)).trim().parse().unwrap()
    }

    fn facts(&self, name: &str) -> Value {
        serde_json::from_str(&stdout(self.run(&["info", name, "--json"]))).unwrap()
    }

    /// The command fails for this `cause`, and leaves the file `f` as it was.
    fn refuses(&self, command: &str, input: impl Into<Vec<u8>>, cause: &str) {
        let before = fs::read(self.path().join("f")).unwrap();
        let message = stderr(self.words(command, input).failure());
        assert!(message.contains(cause), "{command}: {message}");
        assert_eq!(fs::read(self.path().join("f")).unwrap(), before);
    }
}

#[test]
fn every_filter_is_built_from_a_pipe_and_matches() {
    let folder = Folder::with("f", "");
    for kind in ["bloom", "bloom --blocked", "counting", "scalable", "cuckoo", "fuse"] {
        folder.words(&format!("build {kind} -o f --force"), "").success();
        folder
            .words(&format!("build {kind} -o f --force"), keys(0..5000).replace('\n', "\r\n"))
            .success();
        folder.words("match f", keys(0..5000)).stdout(keys(0..5000));
        assert!(folder.number("match f -c", keys(5000..25_000)) < 250, "{kind}");
        let facts = folder.facts("f");
        assert!(
            kind.starts_with(facts["kind"].as_str().unwrap())
                && facts["error"].as_f64() <= Some(0.01)
        );
        assert!(facts["count"].as_u64().unwrap().abs_diff(5000) < 100, "{facts}");
        folder.words("verify f", "").success();
        folder.refuses("list f", "", "does not keep its keys");

        let mut bytes = fs::read(folder.path().join("f")).unwrap();
        bytes[100] ^= 1;
        fs::write(folder.path().join("f"), bytes).unwrap();
        folder.refuses("match f", "a", "f is damaged");
    }
}

#[test]
fn no_change_passes_the_promised_error() {
    let folder = Folder::with("f", "");
    for kind in ["bloom", "bloom --blocked", "counting"] {
        for (name, numbers) in [("f", 0..500), ("g", 400..900), ("h", 1000..2000)] {
            folder
                .words(&format!("build {kind} -o {name} --force --capacity 1000"), keys(numbers))
                .success();
        }
        folder.refuses("add f", keys(500..1500), "--capacity");
        folder.refuses("merge f h -o f --force", "", "scalable");
        folder.refuses("merge f g -o f --force --op xor", "", "only for bitmaps");
        folder.refuses(
            &format!("build {kind} -o f --force --capacity 100"),
            keys(0..500),
            "--capacity",
        );
        folder.words("merge f g -o f --force", "").success();
        folder.words("add f", keys(900..950)).success();
        assert_eq!(folder.number("match f -c", keys(0..950)), 950);
    }
    folder.words("build hll -o h --force", "").success();
    folder.refuses("merge f h -o x", "", "unlike");
    for kind in ["scalable", "cuckoo"] {
        folder.words(&format!("build {kind} -o f --force"), "a").success();
        folder.words("add f", keys(0..20_000)).success();
        assert_eq!(folder.number("match f -c", keys(0..20_000)), 20_000);
        assert!(folder.number("match f -c", keys(20_000..40_000)) < 250);
    }
}

#[test]
fn removal_takes_one_copy() {
    let folder = Folder::with("f", "");
    for kind in ["counting", "cuckoo"] {
        folder.words(&format!("build {kind} -o f --force --error 1e-6"), "a\na\nb\n").success();
        assert!(stderr(folder.words("remove f", "a\nb\nc\n").success()).contains("1 key"));
        folder.words("match f", "a\nb\n").stdout("a\n");
        folder.refuses("add f", "a\n".repeat(300), "copy");
    }
    folder.words("build bloom -o f --force", "a").success();
    folder.refuses("remove f", "a", "cuckoo");
    folder.words("build fuse -o f --force", "a").success();
    folder.refuses("add f", "b", "cannot change");
}

#[test]
fn a_parquet_filter_hashes_by_type() {
    let folder = Folder::with("f", "");
    folder.refuses("build bloom -o g --format parquet", "1", "--type");
    folder.refuses("build bloom -o g --format parquet --type int32", "1\nx", "line 2");
    folder.words("build bloom -o f --force --format parquet --type INT64", "7\n\n-3\n").success();
    folder.words("match f --type int64", "007\n8\nx\n-3\n").stdout("007\n-3\n");
    folder.refuses("match f", "7", "--type");
    folder.refuses("add f --type int64", "8", "--error");
    folder.words("add f --type int64 --error 1%", "8").success();
    assert!(folder.facts("f")["format"] == "parquet" && folder.facts("f")["count"] == 3);
}

#[test]
fn sketches_count_through_adds_and_merges() {
    let folder = Folder::with("none", "");
    for kind in ["hll", "count-min", "top-k"] {
        folder.words(&format!("build {kind} -o {kind}"), "a\nb\na\n").success();
        folder.words(&format!("add {kind}"), "c\na\n").success();
        folder.words(&format!("merge {kind} {kind} -o {kind} --force"), "").success();
        folder.words(&format!("match {kind}"), "a").code(1);
    }
    assert_eq!(folder.facts("hll")["count"], 3);
    folder.words("lookup count-min -f 2", "1 a\n2 z\n").stdout("a\t6\nz\t0\n");
    folder.words("list top-k", "").stdout("6\ta\n2\tb\n2\tc\n");
    for wrong in [
        "bloom --error 0",
        "bloom --error 1",
        "hll --capacity 5",
        "bitmap --error 0.1",
        "fuse --format redis",
    ] {
        folder.words(&format!("build {wrong} -o x"), "1").code(2);
    }
    folder.words("build bloom -o x --capacity 999999999999999", "1").code(1);
}

#[test]
fn approximate_jobs_are_close() {
    let (folder, lines) = (Folder::with("none", ""), keys(0..50_000) + &keys(0..20) + &keys(7..8));
    folder.words("uniq --approx", &*lines).stdout(keys(0..50_000));
    assert!(folder.number("distinct --approx", lines.clone()).abs_diff(50_000) < 1200);
    assert!(stderr(folder.words("distinct --approx", &*lines)).contains("95%"));
    let top = folder.words("top --approx -k 1", "hot\n".repeat(900) + &lines).stdout("900\thot\n");
    assert!(stderr(top).contains("bounds"));
    assert!(stderr(folder.words("top --approx", keys(0..20_000))).contains("stand out"));
    folder.words("uniq --approx -c", "").code(2);
}
