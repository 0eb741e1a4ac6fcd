//! The exact set jobs.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::{Folder, stderr, stdout};

#[test]
fn each_job_prints_its_keys() {
    let folder = Folder::with("one", "\u{feff}b\r\n\r\na\r\nc\r\na\r\nc\r\nc");
    fs::write(folder.path().join("two"), "d\nc\n\n").unwrap();
    for (arguments, expected) in [
        (&["uniq", "one"][..], "b\n\na\nc\n"),
        (&["uniq", "one", "-c", "--repeated"], "2\ta\n3\tc\n"),
        (&["uniq", "one", "two", "--once"], "b\nd\n"),
        (&["uniq", "one", "--raw", "--repeated"], "a\r\nc\r\n"),
        (&["distinct", "one", "two"], "5\n"),
        (&["top", "one", "-k", "3"], "3\tc\n2\ta\n1\t\n"),
        (&["intersect", "one", "two"], "\nc\n"),
        (&["union", "two", "one"], "d\nc\n\nb\na\n"),
        (&["diff", "one", "two"], "b\na\n"),
    ] {
        folder.run(arguments).success().stdout(expected).stderr("");
    }
    folder.piped(&["uniq"], "foo\nbar\nfoo\nbaz").stdout("foo\nbar\nbaz\n");
    folder.piped(&["uniq", "-z"], b"a\nb\0\xff\0a\nb").stdout(&b"a\nb\0\xff\0"[..]);
    folder.piped(&["distinct", "-z"], b"\xff\xfe\0\xff\xfd\0").stdout("2\n");
    folder.piped(&["diff", "-", "two"], "c\ne\n").stdout("e\n");
    folder.piped(&["distinct"], "").stdout("0\n");
    folder.piped(&["largest", "-k", "2"], "9\n-3\n\n10.5\n10.5\n").stdout("10.5\n10.5\n");
    folder.piped(&["smallest", "-k1", "-f2", "-d,"], "a,9\nb,-3\n").stdout("-3\n");
}

#[test]
fn many_files_of_integers_intersect() {
    let (folder, names) = (Folder::with("none", ""), ["2", "3", "5", "7", "11", "13"]);
    let multiples =
        |step| (0..400_000).step_by(step).map(|it| format!("{it}\n")).collect::<String>();
    for name in names {
        fs::write(folder.path().join(name), multiples(name.parse().unwrap())).unwrap();
    }
    let shared = stdout(folder.run(&[&["intersect", "--unordered"], &names[..]].concat()));
    folder.piped(&["smallest", "-k", "99"], shared).stdout(multiples(30_030));
}

#[test]
fn lines_without_the_field_are_counted() {
    let assert = Folder::with("log", "a x\nb\nc\nd  x\n").run(&["top", "log", "-f", "2"]);
    assert!(stderr(assert.success().stdout("2\tx\n")).contains("2 lines"));
}

#[test]
fn failures_name_their_cause() {
    let folder = Folder::with("long", "x".repeat(3 << 20));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&b"a\n".repeat(1000)).unwrap();
    fs::write(folder.path().join("cut.gz"), &gzip.finish().unwrap()[..20]).unwrap();
    fs::write(folder.path().join("packed"), b"\x04\x22\x4d\x18\x64").unwrap();
    fs::write(folder.path().join("unpaired"), b"\xff\xfe\0\xd8\n\0").unwrap();
    fs::write(folder.path().join("vast"), "1e999\n1e9223372036854775809\n").unwrap();
    for (arguments, cause) in [
        (&["distinct", "cut.gz"][..], "cut.gz"),
        (&["distinct", "long", "--memory", "64M"], "long, line 1"),
        (&["largest", "long"], "long, line 1"),
        (&["distinct", "long", "missing"], "missing"),
        (&["uniq", "long", "--tmp", "nowhere"], "nowhere"),
        (&["distinct", "packed"], "lz4"),
        (&["distinct", "unpaired"], "UTF-16"),
        (&["largest", "vast"], "vast, line 2"),
    ] {
        assert!(stderr(folder.run(arguments).code(1).stdout("")).contains(cause), "{arguments:?}");
    }
    for wrong in [&["uniq", "--memory", "63M"][..], &["intersect", "long"], &["union", "-", "-"]] {
        folder.run(wrong).code(2);
    }
}

#[test]
fn a_live_pipe_gets_each_new_line_at_once() {
    let folder = Folder::with("none", "");
    let mut child = folder.spawn(&["uniq"]);
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (input, new) in [("1\n", "1"), ("1\n2\n", "2"), ("2\n1\nb\nunfinished", "b")] {
        child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), new);
    }
    assert!(child.wait().unwrap().success());
}

/// More than 64M holds.
fn many_keys() -> String {
    (0..900_000).map(|number| format!("a key that is too long to be inline {number}\n")).collect()
}

#[cfg(unix)]
#[test]
fn spilling_keeps_the_order_with_few_descriptors_and_leaves_nothing() {
    let keys = many_keys();
    let folder = Folder::with("keys", &keys);
    let script = "ulimit -n 256 && exec \"$0\" uniq --repeated keys keys --memory 64M --tmp .";
    let mut shell = assert_cmd::Command::new("sh");
    shell.current_dir(folder.path()).args(["-c", script, env!("CARGO_BIN_EXE_bitsift")]);
    assert!(stdout(shell.assert()) == keys);
    assert_eq!(folder.names(), ["keys"]);
    let error =
        stderr(folder.run(&["distinct", "keys", "--memory", "64M", "--tmp", "absent"]).code(1));
    assert!(error.contains("absent") && error.contains("--tmp"), "{error}");
}

#[test]
fn a_killed_job_leaves_no_temporary_file() {
    let folder = Folder::with("none", "");
    let mut child = folder.spawn(&["distinct", "--memory", "64M", "--tmp", "."]);
    child.stdin.as_ref().unwrap().write_all(many_keys().as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.names(), ["none"]);
}
