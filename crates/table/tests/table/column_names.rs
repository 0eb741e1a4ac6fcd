//! Names that repeat, or differ only in letter case, keep their values in every file.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use bitsift_table::{Builder, Index, Repeats};

use crate::parquet_files::named_parquet;
use crate::{folder_with, rows};

fn parquet_with_names(row: &[(&str, i64)]) -> Vec<u8> {
    let column = |value| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    named_parquet(row.iter().map(|&(name, value)| (name.into(), column(value))))
}

fn table(index: &Index) -> Vec<String> {
    let names: Vec<&str> = index.fields().iter().map(|field| field.name.as_str()).collect();
    [vec![names.join("|")], rows(index, "FROM t")].concat()
}

/// The files make this table all at once, one append after another, and in parts.
#[track_caller]
fn assert_table(builder: &Builder, files: &[&[u8]], expected: &[&str]) {
    let names: Vec<String> = (0..files.len()).map(|at| at.to_string()).collect();
    let folder = folder_with(&names.iter().map(|it| &**it).zip(files).collect::<Vec<_>>());
    let at = |name: &str| folder.path().join(name);
    let files: Vec<_> = names.iter().map(|name| at(name)).collect();
    assert_eq!(table(&builder.build_transient(&files).unwrap().index), expected, "at once");

    builder.build(&files[..1], at("appended")).unwrap();
    for file in &files[1..] {
        Builder::default().append(&[file], at("appended"), Repeats::Force).unwrap();
    }
    assert_eq!(table(&Index::open(at("appended")).unwrap()), expected, "appended");

    if builder.read.types.is_empty() {
        assert_eq!(
            table(&crate::parts::in_parts(builder, &files, at("joined"))),
            expected,
            "in parts"
        );
    }
}

#[test]
fn two_spellings_are_two_columns_in_any_order_and_format() {
    let files = |names: [&str; 2], [a, b]: [i64; 2]| {
        let json = format!("{{\"{}\":{a},\"{}\":{b}}}", names[0], names[1]);
        let csv = format!("{}\n{a},{b}\n", names.join(","));
        [json.into_bytes(), csv.into_bytes(), parquet_with_names(&[(names[0], a), (names[1], b)])]
    };
    for first in files(["p", "P"], [91, 11]) {
        for second in files(["P", "p"], [12, 92]) {
            let expected = ["p|P_1", "91|11", "92|12", "NULL|13", "94|NULL"];
            let files = [&first[..], &second, b"{\"P\":13}", b"p\n94\n"];
            assert_table(&Builder::default(), &files, &expected);
        }
    }
}

#[test]
fn repeats_match_in_their_order_and_suffixes_mislead_nothing() {
    let plain = Builder::default();
    assert_table(&plain, &[b"a,b,a\n1,2,3\n", b"B,A,A\n5,4,6\n"], &["a|b|a_1", "1|2|3", "4|5|6"]);
    assert_table(
        &plain,
        &[b"a,a,a_1\n1,2,3\n", b"a,a\n4,5\n", b"a_1,a\n9,7\n"],
        &["a|a_2|a_1", "1|2|3", "4|5|NULL", "7|NULL|9"],
    );
    assert_table(&plain, &[b"id,ID_1\n1,2\n", b"ID\n3\n"], &["id|ID_1", "1|2", "3|NULL"]);
    assert_table(&plain, &[b"P\n1\n", b"p,P\n9,2\n"], &["P|p_1", "1|NULL", "2|9"]);
    assert_table(&plain, &[b"p,P\n9,1\n", b"P_1,p\n2,8\n"], &["p|P_1", "9|1", "8|2"]);
}

#[test]
fn a_type_is_for_one_spelling() {
    let mut builder = Builder::default();
    builder.read.types.push(("p".into(), "bigint".parse().unwrap()));
    let files: [&[u8]; 3] = [br#"{"p":"1","P":"x"}"#, br#"{"P":"y","p":2}"#, b"P,p\nz,3\n"];
    assert_table(&builder, &files, &["p|P_1", "1|x", "2|y", "3|z"]);
}
