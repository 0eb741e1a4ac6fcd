//! A build in parts gives what one process does, wherever the files are cut.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use bitsift_table::{Builder, Built, DataType, Index, PartSources, ReadOptions, Repeats, Result};
use fastrand::Rng;

use crate::{assert_mentions, folder_with, parquet_of, rows, types};

/// Also returns the stages of each round's tasks. `between` is called before each round.
fn build(
    builder: &Builder,
    files: &[PathBuf],
    path: &Path,
    block: Option<u64>,
    between: impl Fn(&str),
) -> Result<(Built, Vec<Vec<&'static str>>)> {
    let (folder, sources) = (tempfile::tempdir().unwrap(), PartSources::Named(files.into()));
    let mut parts = builder.plan_parts(sources, folder.path(), 2, block)?;
    let (mut reports, mut rounds) = (Vec::new(), Vec::new());
    while let tasks @ [first, ..] = &builder.next_parts(&mut parts, &reports)?[..] {
        between(first.stage);
        let run = tasks.iter().map(|task| builder.run_part(&task.bytes, folder.path()));
        reports = run.collect::<Result<_>>()?;
        rounds.push(tasks.iter().map(|it| it.stage).collect());
    }
    Ok((builder.join_parts(parts, path)?, rounds))
}

pub fn in_parts(builder: &Builder, files: &[PathBuf], path: impl AsRef<Path>) -> Index {
    build(builder, files, path.as_ref(), Some(1), |_| {}).unwrap().0.index
}

/// All that its manifest says but the segments, with the columns in order of their names.
fn recipe(index: &Path) -> serde_json::Value {
    let bytes = std::fs::read(index.join("manifest")).unwrap();
    let start = bytes.windows(8).position(|it| it == b"{\"table\"").unwrap();
    let mut values = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter();
    let mut manifest: serde_json::Value = values.next().unwrap().unwrap();
    manifest["segments"].take();
    manifest["fields"].as_array_mut().unwrap().sort_by_key(|it| it["name"].to_string());
    manifest
}

/// Returns the stages of the rounds, or the error that both builds end in.
#[track_caller]
fn compare(
    read: ReadOptions,
    files: &[(&str, impl AsRef<[u8]>)],
    block: u64,
) -> std::result::Result<Vec<Vec<&'static str>>, String> {
    let (folder, builder) = (folder_with(files), Builder { read, ..Builder::default() });
    let paths = Vec::from_iter(files.iter().map(|it| folder.path().join(it.0)));
    let [one, many] = ["one", "many"].map(|it| folder.path().join(it));
    match (builder.build(&paths, &one), build(&builder, &paths, &many, Some(block), |_| {})) {
        (Ok(alone), Ok((shared, rounds))) => {
            assert_eq!(types(&shared.index), types(&alone.index));
            assert!(rows(&shared.index, "FROM t") == rows(&alone.index, "FROM t"), "other rows");
            assert_eq!(shared.notices, alone.notices);
            assert_eq!(recipe(&many), recipe(&one));
            Ok(rounds)
        }
        (Err(alone), Err(shared)) => {
            assert_eq!(shared.to_string(), alone.to_string());
            Err(shared.to_string())
        }
        (alone, shared) => panic!("{:?} alone, and {:?} in parts", alone.err(), shared.err()),
    }
}

fn lines(count: usize, line: impl FnMut(usize) -> String) -> String {
    (0..count).map(line).map(|it| it + "\n").collect()
}

/// Which kinds of round there were, such as `survey write`.
fn stages(rounds: &[Vec<&str>]) -> String {
    Vec::from_iter(rounds.iter().map(|it| it[0])).join(" ")
}

#[test]
fn one_stretch_settles_types_and_conventions_for_all() {
    let body = lines(2000, |at| {
        let (day, n, code) = match at {
            900 => (25, "2.25", "NA"),
            1200 => (3, "-", "x7"),
            _ => (4, "7", "12"),
        };
        format!(
            "{at},{day:02}/03/2025,{n},{code},${at}.50,{}",
            if at < 1000 { "1" } else { "true" }
        )
    });
    let text = format!("\u{feff}Sales\n\nid,day,n,code,price,mixed\n{body}\nSource: our books\n");
    let rounds = compare(ReadOptions::default(), &[("year=2025/a.csv", text)], 4000).unwrap();
    assert_eq!(stages(&rounds), "survey write");
    assert!(rounds[0].len() > 8 && rounds[1].len() > 8, "{rounds:?}");
}

#[test]
fn lines_inside_quotes_start_no_stretch() {
    // Read from any line, these are rows of the right width.
    let body = lines(400, |at| format!("{at},\"{}x,\"", "note\n7,in\n".repeat(12)));
    let read = ReadOptions { escape: Some(b'"'), ..ReadOptions::default() };
    let rounds = compare(read, &[("a.csv", format!("id,text\n{body}"))], 3000).unwrap();
    assert_eq!(stages(&rounds), "survey scan survey write");
    assert!(rounds[3].len() > 3, "{rounds:?}");
}

#[test]
fn random_texts() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let (width, end) = (rng.usize(1..4), ["\n", "\r\n", "\r"][rng.usize(..5) / 2]);
        let odd =
            ["", " ", "\"a\nb\"", "\"\n\n\"", "5\" x", "\"q\"\"\n\"", "#", "a\\\n", "1,2", "\""];
        let (odd, rarity) = (&odd[..rng.usize(1..=odd.len())], [3, 50, 2000][rng.usize(..3)]);
        let mut text = ["a", "b", "c"][..width].join(",") + end;
        while text.len() < 28_000 {
            let mut cell = |_| match rng.usize(..rarity) {
                0 => odd[rng.usize(..odd.len())].into(),
                _ => rng.u32(..).to_string(),
            };
            write!(text, "{}{end}", Vec::from_iter((0..width).map(&mut cell)).join(",")).unwrap();
        }
        let read = ReadOptions {
            skip_bad_lines: rng.bool(),
            comment: rng.bool().then(|| "#".into()),
            skip_footer: [None, Some(1), Some(700)][rng.usize(..3)],
            skip_lines: [None, None, Some(150)][rng.usize(..3)],
            ..ReadOptions::default()
        };
        println!("seed {seed}");
        _ = compare(read, &[("a.csv", text)], rng.u64(1024..4000));
    }
}

#[test]
fn faults_name_the_files_own_line() {
    let with =
        |bad: &str| lines(4000, |at| if at == 1500 { bad.into() } else { format!("{at},{at}") });
    let fault = |read, name, text: String| compare(read, &[(name, text)], 3000).unwrap_err();
    let ragged = fault(ReadOptions::default(), "a.csv", format!("a,b\n{}", with("1,2,3")));
    assert_mentions(ragged, &["line 1502", "3 fields"]);
    let typed = ReadOptions { types: vec![("b".into(), DataType::BigInt)], ..Default::default() };
    assert_mentions(fault(typed, "a.csv", format!("a,b\n{}", with("1,x"))), &["line 1502"]);
    let json =
        lines(4000, |at| if at == 1500 { "{\"a\":}".into() } else { format!("{{\"a\":{at}}}\n") });
    assert_mentions(fault(ReadOptions::default(), "a.jsonl", json), &["line 3001"]);
}

#[test]
fn a_total_is_that_of_the_whole_file() {
    let text = format!("name,n\n{}total,8000\n", lines(4000, |at| format!("n{at},2")));
    assert!(compare(ReadOptions::default(), &[("a.csv", text)], 3000).unwrap()[1].len() > 3);
}

#[test]
fn json_lines_and_arrays() {
    let object = |at: usize| match at {
        700 => r#"{"id":2.5,"o":{"v":"x","late":{"z":[1]}},"O":1,"tags":"c"}"#.into(),
        _ => format!(r#"{{"id":{at},"o":{{"v":{at}}},"map":{{"k{at}":1}},"tags":"a|b"}}"#),
    };
    let read = ReadOptions { tags: vec![("tags".into(), None)], ..ReadOptions::default() };
    let rounds = compare(read.clone(), &[("a.jsonl", lines(1200, object))], 6000).unwrap();
    assert_eq!((stages(&rounds), rounds[1].len() > 5), ("survey write".into(), true));
    let array = format!("[{}]", Vec::from_iter((0..1200).map(object)).join(","));
    let rounds = compare(read.clone(), &[("a.json", &array)], 6000).unwrap();
    assert_eq!((stages(&rounds), rounds[2].len() > 5), ("scan survey write".into(), true));
    let cut_short = compare(read, &[("a.json", &array[..array.len() - 1])], 6000).unwrap_err();
    assert_mentions(cut_short, &["do not pair up"]);
}

#[test]
fn files_go_on_from_those_before() {
    let body = |from: usize| lines(200, |at| format!("{},w{at},23/04/2025", from + at));
    let log = lines(400, |at| {
        format!("10.0.0.1 - - [04/Mar/2025:10:00:00 +0000] \"GET /{at} HTTP/1.1\" 200 {at}")
    });
    let files: [(_, Vec<u8>); 7] = [
        ("p.parquet", parquet_of("id,other\n1.5,x\n")),
        ("0.csv", format!("id,word,day\n0,a,25/04/2025\n{}", body(1)).into()),
        ("1.csv", body(1000).into()),
        ("2.csv", body(2000).into()),
        ("3.jsonl", r#"{"word":5}"#.into()),
        ("4.csv", body(3000).into()),
        ("access.log", log.into()),
    ];
    assert!(compare(ReadOptions::default(), &files, 2000).unwrap().len() <= 4);
}

#[test]
fn a_renamed_column_keeps_its_own_rules() {
    let read = ReadOptions { types: vec![("a".into(), DataType::Text)], ..Default::default() };
    compare(read.clone(), &[("0.csv", "a,A\n1,2\n"), ("1.csv", "A\n3\n")], 1).unwrap();
    compare(read, &[("0.jsonl", r#"{"a":1,"A":2}"#), ("1.jsonl", r#"{"A":3}"#)], 1).unwrap();
}

#[test]
fn small_files_fill_segments() {
    let names = Vec::from_iter((0..120).map(|at| format!("data/{at:03}.csv")));
    let file = |at: usize| format!("n\n{}", lines(10, |row| (10 * at + row).to_string()));
    let folder = folder_with(&Vec::from_iter(names.iter().map(|it| &**it).zip((0..).map(file))));
    let builder = Builder { segment_rows: Some(500), ..Builder::default() };
    let [data, one, many] = ["data", "one", "many"].map(|it| folder.path().join(it));
    let alone = builder.build(&[&data], &one).unwrap().index;
    let shared = build(&builder, &[data], &many, None, |_| {}).unwrap().0.index;
    assert_eq!(rows(&shared, "FROM t"), rows(&alone, "FROM t"));
    assert!(shared.segment_count() <= 4, "{}", shared.segment_count());
    assert_eq!(recipe(&many), recipe(&one));
}

#[test]
fn a_file_may_grow_but_not_change() {
    let text = format!("n\n{}", lines(8000, |at| at.to_string()));
    let folder = folder_with(&[("a.csv", &text)]);
    let [file, path] = ["a.csv", "t"].map(|it| folder.path().join(it));
    let (builder, files) = (Builder::default(), [file.clone()]);
    let becoming = |later: String| {
        std::fs::write(&file, &text).unwrap();
        let between = |stage: &str| _ = (stage == "write").then(|| std::fs::write(&file, &later));
        build(&builder, &files, &path, Some(4000), between).map(|it| it.0.index.rows())
    };
    assert_mentions(becoming(text.replace("7999", "x")).unwrap_err(), &["changed while"]);
    assert_eq!(becoming(format!("{text}8000\n")).unwrap(), 8000);
    assert_mentions(builder.append(&files, &path, Repeats::Refuse).unwrap_err(), &["first 8000"]);
    assert_eq!(builder.append(&files, &path, Repeats::Resume).unwrap().rows, 1);
}
