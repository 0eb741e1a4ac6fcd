//! Access logs, and other logs by a pattern.

use bitsift_table::{Builder, ReadOptions, Repeats};

use crate::{assert_mentions, build_with, folder_with, index, rows, types};

const COMMON: &str =
    r#"10.0.0.1 - ann b [10/Oct/2025:13:55:36 -0700] "GET /a,b HTTP/1.0" 200 2326"#;
const COMBINED: &str = r#"::1 - - [11/Oct/2025:00:00:01 +0530] "POST /x y HTTP/2.0" 304 - "-" "Say \"hi\" (X11; \x22)""#;

fn reading(read: ReadOptions) -> Builder<'static> {
    Builder { read, ..Builder::default() }
}

#[test]
fn access_logs_are_known_by_their_content() {
    let probe = r#"h.example - - [11/Oct/2025:00:00:02 +0000] "\x16\x03" 400 0 "http://a/" "-""#;
    let built =
        build_with(&Builder::default(), format!("{COMMON}\r\n\n{COMBINED}\n{probe}")).unwrap();
    let names: Vec<&str> = built.index.fields().iter().map(|it| it.name.as_str()).collect();
    assert_eq!(names.join(" "), "ip ident user ts method path protocol status bytes referer agent");
    assert_eq!(
        types(&built.index)[3..9],
        ["timestamptz", "text", "text", "text", "bigint", "bigint"]
    );
    assert_eq!(
        rows(&built.index, "FROM t"),
        [
            "10.0.0.1|NULL|ann b|2025-10-10 20:55:36+00|GET|/a,b|HTTP/1.0|200|2326|NULL|NULL",
            r#"::1|NULL|NULL|2025-10-10 18:30:01+00|POST|/x y|HTTP/2.0|304|NULL|NULL|Say "hi" (X11; \x22)"#,
            r"h.example|NULL|NULL|2025-10-11 00:00:02+00|NULL|\x16\x03|NULL|400|0|http://a/|NULL",
        ]
    );
    assert!(built.notices.is_empty(), "{:?}", built.notices);

    let hosted = index(format!("a.example:443 {COMMON}\n{COMBINED}\n"));
    assert_eq!(
        rows(&hosted, "SELECT host, ip, user FROM t"),
        ["a.example:443|10.0.0.1|ann b", "NULL|::1|NULL"]
    );
    let longer = index(format!("{COMBINED} \"1.2.3.4\" 0.003\n{COMBINED}\n"));
    assert_eq!(rows(&longer, "SELECT extra FROM t"), ["\"1.2.3.4\" 0.003", "NULL"]);
}

#[test]
fn a_line_that_does_not_fit_is_named_or_counted() {
    let good = format!("{COMBINED}\n").repeat(10_000);
    let small_chunks = |read| Builder { memory: Some(16 << 20), ..reading(read) };
    for bad in
        [&b"oops \"1"[..], &COMBINED.as_bytes()[..80], format!("{COMBINED} 1").as_bytes(), b"\xff"]
    {
        let content = [good.as_bytes(), bad, b"\n", good.as_bytes(), bad].concat();
        assert_mentions(
            build_with(&small_chunks(ReadOptions::default()), &content).unwrap_err(),
            &["line 10001"],
        );
        let skipping = small_chunks(ReadOptions { skip_bad_lines: true, ..Default::default() });
        let built = build_with(&skipping, &content).unwrap();
        assert_eq!(built.index.rows(), 20_000);
        assert_mentions(built.notices.join("\n"), &["2 in all", "line 10001"]);
    }
}

#[test]
fn no_damage_to_a_line_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut damage = |_| {
        let mut line = COMBINED.as_bytes().to_vec();
        let at = rng.usize(..line.len());
        match rng.u8(..3) {
            0 => line.truncate(at + 1),
            1 => line.insert(at, b"\"\\ []-"[rng.usize(..6)]),
            _ => drop(line.drain(at..line.len().min(at + 3))),
        }
        String::from_utf8(line).unwrap() + "\n"
    };
    let content =
        format!("{COMBINED}\n").repeat(200) + &(0..5_000).map(&mut damage).collect::<String>();
    let built =
        build_with(&reading(ReadOptions { skip_bad_lines: true, ..Default::default() }), content)
            .unwrap();
    let left_out = format!("{} in all", 5_200 - built.index.rows());
    assert_mentions(built.notices.join("\n"), &[&left_out]);
}

#[test]
fn a_pattern_names_the_columns_and_appends_keep_it() {
    let folder = folder_with(&[
        ("a.log", "# start\n2025-03-04 10:00:00,120 INFO José said \"hi, 12ms\n"),
        ("b.log", "2025-03-05 10:00:00,000 WARN Bo left\n"),
        ("c.log", "2025-03-06 10:00:00,000 WARN Bo left\n  at line 7\n"),
        ("d.log", ""),
    ]);
    let [a, b, c, d, path] =
        ["a.log", "b.log", "c.log", "d.log", "t.sift"].map(|it| folder.path().join(it));
    let pattern =
        Some(r"^(?<ts>\S+ \S+) (?<level>[A-Z]+) (?P<who>\w+) (?<text>.*?)( (?<ms>\d+)ms)?$".into());
    reading(ReadOptions { pattern, comment: Some("#".into()), ..Default::default() })
        .build(&[&a], &path)
        .unwrap();
    let index = Builder::default().append(&[b, d], &path, Repeats::Refuse).unwrap().index;
    assert_eq!(types(&index), ["timestamp", "text", "text", "text", "bigint"]);
    assert_eq!(
        rows(&index, "FROM t"),
        ["2025-03-04 10:00:00.12|INFO|José|said \"hi,|12", "2025-03-05 10:00:00|WARN|Bo|left|NULL"]
    );
    let error = Builder::default().append(&[c], &path, Repeats::Refuse).unwrap_err();
    assert_mentions(error, &["c.log, line 2", "at line 7", "`skip_bad_lines`"]);

    for (pattern, problem) in [(r"(\d+)", "no named group"), ("(?<a>", "unclosed group")] {
        let builder = reading(ReadOptions { pattern: Some(pattern.into()), ..Default::default() });
        assert_mentions(builder.build_transient(&[&a]).unwrap_err(), &[problem]);
    }
    assert_mentions(
        Builder::default()
            .build_transient(&[folder_with(&[("x.log", "up\ndown\n")]).path()])
            .unwrap()
            .notices
            .join(""),
        &["`pattern`"],
    );
}

#[test]
fn a_growing_access_log_resumes() {
    let folder =
        folder_with(&[("access.log", format!("{COMMON}\n")), ("empty.log", String::new())]);
    let [log, empty, path] = ["access.log", "empty.log", "t.sift"].map(|it| folder.path().join(it));
    Builder::default().build(&[&log], &path).unwrap();
    std::fs::write(&log, format!("{COMMON}\n{COMBINED}\n")).unwrap();
    assert_eq!(Builder::default().append(&[log, empty], &path, Repeats::Resume).unwrap().rows, 1);
}
