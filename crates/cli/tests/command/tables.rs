//! `index`, `query` and `count`.

use std::fs;
use std::io::{Read, Write};

use assert_cmd::Command;

use crate::{Folder, stderr, stdout};

const AWKWARD: &str =
    "id,text,ratio\n1,\"a,\"\"b\"\"\n\",0.5\n2,\"\",inf\n3,,\n4,\" \u{1b}[2J\",1e-07\n";

#[test]
fn keys_come_from_a_pipe() {
    let folder = Folder::with("t.csv", "id\n1\n2\n3\n");
    for name in ["-", "/dev/stdin"] {
        let condition = format!("id IN (FROM '{name}')");
        assert_eq!(stdout(folder.piped(&["count", "t.csv", &condition], "3\n1\n")), "2\n");
    }
}

#[test]
fn index_then_query_count_info_and_verify() {
    let folder = Folder::with("places.csv", "country,people\nNA,3\nZA,60\nZA,NA\n");
    let summary = stderr(folder.run(&["index", "places.csv"]).success().stdout(""));
    assert!(summary.contains("3 rows") && summary.contains("--null NA"), "{summary}");
    fs::remove_file(folder.path().join("places.csv")).unwrap();

    let sql = "SELECT country, sum(People) AS n FROM places GROUP BY country ORDER BY n DESC";
    folder
        .run(&["query", "places.sift", sql, "--threads", "1"])
        .stdout("country,n\nZA,60\nNA,3\n")
        .stderr("");
    folder.run(&["count", "places.sift"]).stdout("3\n");
    folder.run(&["count", "places.sift", "people > 1000"]).success().stdout("0\n");
    let info: serde_json::Value =
        stdout(folder.run(&["info", "places.sift", "--json"])).parse().unwrap();
    let size: u64 = fs::read_dir(folder.path().join("places.sift"))
        .unwrap()
        .map(|it| it.unwrap().metadata().unwrap().len())
        .sum();
    assert_eq!(
        (&info["kind"], &info["count"], &info["bytes"]),
        (&"index".into(), &3.into(), &size.into())
    );
    assert_eq!(info["columns"][1]["type"], "bigint");
    assert!(stdout(folder.run(&["verify", "places.sift"])).contains("ok"));

    fs::write(folder.path().join("places.sift/manifest"), "?").unwrap();
    assert!(stderr(folder.run(&["verify", "places.sift"]).code(1)).contains("manifest is damaged"));
}

#[test]
fn text_formats() {
    let folder = Folder::with("t.csv", AWKWARD);
    let query =
        |format| stdout(folder.run(&["query", "t.csv", "SELECT * FROM t", "--format", format]));
    assert_eq!(query("csv"), AWKWARD);
    folder.piped(&["query", "-", "FROM t"], query("tsv")).stdout(AWKWARD);

    let objects: Vec<serde_json::Value> =
        query("jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(objects[0], serde_json::json!({"id": 1, "text": "a,\"b\"\n", "ratio": 0.5}));
    assert_eq!(objects[1], serde_json::json!({"id": 2, "text": "", "ratio": "inf"}));
    assert_eq!(objects[2], serde_json::json!({"id": 3, "text": null, "ratio": null}));

    let table = query("table");
    assert!(
        table.contains("\\u{1b}[2J") && table.contains("NULL") && !table.contains('\u{1b}'),
        "{table}"
    );
}

#[test]
fn roaring_output_is_portable() {
    let folder = Folder::with("t.csv", "small,large,signed\n9,1,1\n,4294967296,-1\n2,1,1\n9,1,1\n");
    let bytes = |sql| {
        folder
            .run(&["query", "t.csv", sql, "--format", "roaring"])
            .success()
            .get_output()
            .stdout
            .clone()
    };
    let small =
        roaring::RoaringBitmap::deserialize_from(&bytes("SELECT small FROM t")[..]).unwrap();
    assert_eq!(small.iter().collect::<Vec<_>>(), [2, 9]);
    let large =
        roaring::RoaringTreemap::deserialize_from(&bytes("SELECT large FROM t")[..]).unwrap();
    assert_eq!(large.iter().collect::<Vec<_>>(), [1, 1 << 32]);
    for sql in ["SELECT signed FROM t", "SELECT * FROM t"] {
        folder.run(&["query", "t.csv", sql, "-o", "out.roaring"]).code(1);
    }
    assert_eq!(folder.names(), ["t.csv"]);
}

#[test]
fn an_output_file_is_whole_and_replaced_only_by_force() {
    let folder = Folder::with("t.csv", "a\n1\n");
    let content = || fs::read_to_string(folder.path().join("out.jsonl")).unwrap();
    folder.run(&["query", "t.csv", "FROM t", "-o", "out.jsonl"]).success().stdout("");
    assert!(
        stderr(folder.run(&["query", "t.csv", "FROM t", "-o", "out.jsonl"]).code(1))
            .contains("--force")
    );
    folder
        .run(&[
            "query",
            "t.csv",
            "SELECT a AS b FROM t; SELECT c FROM t",
            "-o",
            "out.jsonl",
            "--force",
        ])
        .code(1);
    folder.run(&["query", "t.csv", "FROM t", "-o", "t.csv", "--force"]).code(2);
    assert_eq!(content(), "{\"a\":1}\n");
    folder.run(&["query", "t.csv", "SELECT a AS b FROM t", "-o", "out.jsonl", "--force"]).success();
    assert_eq!((content().as_str(), folder.names().len()), ("{\"b\":1}\n", 2));
}

#[test]
fn statements_from_standard_input_are_timed() {
    let folder = Folder::with("t.csv", "a\nx;y\n");
    let script = "-- a comment; no more\nSELECT count(*) AS n\nFROM t WHERE a = 'x;y';\nFROM t";
    let times = stderr(
        folder.piped(&["query", "t.csv", "--timer"], script).success().stdout("n\n1\na\nx;y\n"),
    );
    let is_time = |line: &&str| {
        line.strip_prefix("time: ")
            .and_then(|it| it.strip_suffix(" ms"))
            .is_some_and(|it| it.parse::<f64>().is_ok())
    };
    assert_eq!(times.lines().filter(is_time).count(), 2, "{times}");
}

#[test]
fn gzip_is_read_and_must_be_whole() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"a\n1\n2\n").unwrap();
    let gzip = encoder.finish().unwrap();
    let folder = Folder::with("days.csv.gz", &gzip);
    folder.run(&["index", "days.csv.gz"]).success();
    folder.run(&["count", "days.sift"]).stdout("2\n");
    folder.piped(&["count", "-"], &gzip[..gzip.len() - 3]).code(1).stdout("");
}

#[test]
fn the_time_zone_of_the_machine_changes_nothing() {
    let folder = Folder::with("t.csv", "at\n1969-12-31T23:30:00Z\n1970-01-01T00:30:00Z\n");
    for zone in ["UTC", "Asia/Tokyo", "XXX8"] {
        let mut command =
            folder.command(&["query", "t.csv", "SELECT * FROM t WHERE \"at\" < '1970-01-01'"]);
        assert_eq!(
            command.env("TZ", zone).output().unwrap().stdout,
            b"at\n1969-12-31 23:30:00+00\n"
        );
    }
}

#[test]
fn exit_statuses() {
    let folder = Folder::with("t.csv", "a,b\n1\n");
    assert!(stderr(folder.run(&["index", "t.csv"]).code(1)).contains("t.csv, line 2"));
    assert!(stderr(folder.run(&["count", "missing.sift"]).code(1)).contains("missing.sift"));
    for wrong in [
        &["index"][..],
        &["index", "t.csv", "--layout", "a=best"],
        &["count", "t.csv", "--memory", "lots"],
    ] {
        folder.run(wrong).code(2).stdout("");
    }
    assert_eq!(folder.names(), ["t.csv"]);
    assert!(stdout(folder.run(&["completions", "bash"])).contains("--layout"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::with("t.csv", format!("a\n{}", "1234567\n".repeat(300_000)));
    let mut child = folder.spawn(&["query", "t.csv", "FROM t"]);
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_killed_build_leaves_no_index_and_the_next_clears_up() {
    let folder = Folder::with("t.csv", "a\n1\n");
    let mut child = folder.spawn(&["index", "-", "-o", "t.sift"]);
    folder.await_names(2);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!folder.path().join("t.sift").exists());
    folder.run(&["index", "t.csv"]).success();
    assert_eq!(folder.names(), ["t.csv", "t.sift"]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_build_leaves_nothing() {
    let folder = Folder::with("t.csv", "");
    let mut child = folder.spawn(&["index", "-"]);
    child.stdin.as_ref().unwrap().write_all(b"a\n1\n").unwrap();
    folder.await_names(2);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).assert().success();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.names(), ["t.csv"]);
}

#[test]
fn a_dash_is_never_the_name_of_an_index() {
    let folder = Folder::with("a.csv", "n\n1\n");
    assert!(
        stderr(folder.run(&["index", "a.csv", "-o", "-"]).failure()).contains("standard output")
    );
    folder.run(&["index", "a.csv", "-o", "./-"]).success();
    assert_eq!(stdout(folder.piped(&["count", "-"], "n\n1\n2\n")), "2\n");
    assert_eq!(stdout(folder.run(&["count", "./-"])), "1\n");
}

#[test]
fn advice_names_the_flags_of_the_command() {
    for (csv, advice) in [
        ("d\n03/04/2025\n", "pass --date-order dmy or --date-order mdy"),
        ("country\nZA\n#N/A\n", "--null '#N/A' makes it NULL"),
        ("ids,n\n\"1,2\",3\n", "--decimal , reads it"),
        ("1,2\n3,4\n", "--header takes it"),
        ("land,2023\nFR,3\n", "pass --no-header"),
        ("a\0,\0b\0\n\0", "pass --encoding utf-16le"),
    ] {
        let told = stderr(Folder::with("t.csv", csv).run(&["count", "t.csv"]));
        assert!(told.contains(advice), "{told}");
    }
}

#[test]
fn an_instant_is_printed_in_the_zone_that_is_set() {
    let folder = Folder::with("t.csv", "seen\n2024-07-01T22:30:00Z\n");
    for format in ["csv", "jsonl", "table"] {
        let sql = "SET TimeZone = 'Europe/Oslo'; FROM t";
        let printed =
            folder.command(&["query", "t.csv", sql, "--format", format]).output().unwrap().stdout;
        assert!(String::from_utf8(printed).unwrap().contains("2024-07-02 00:30:00+02"), "{format}");
    }
}
