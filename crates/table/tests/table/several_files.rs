//! Files of any formats, and folders, as one table.

use bitsift_table::{Builder, Built, Repeats, Result};

use crate::{assert_mentions, folder_with, parquet_of, rows, types};

fn folder_of(files: &[(&str, &[u8])]) -> Result<Built> {
    Builder::default().build_transient(&[folder_with(files).path()])
}

#[test]
fn columns_match_by_name_and_types_widen() {
    let Built { index, notices } = folder_of(&[
        ("a.csv", b"n;at;code;late\n1;24.03.2025;1,50;\n"),
        ("b.parquet", &parquet_of("AT,N,code\n2025-03-25 10:00:00.000000001,2.25,x\n")),
        ("c.jsonl", b"{\"n\":3.5,\"late\":true}"),
        ("README.md", b"# Data"),
    ])
    .unwrap();
    assert_eq!(types(&index), ["decimal(21,2)", "timestamp", "text", "boolean"]);
    assert_eq!(
        rows(&index, "FROM t"),
        [
            "1.00|2025-03-24 00:00:00|1,50|NULL",
            "2.25|2025-03-25 10:00:00.000000001|x|NULL",
            "3.50|NULL|NULL|true"
        ]
    );
    assert_mentions(notices.join("\n"), &["README.md", "column code is text"]);
}

#[test]
fn widening_never_rounds() {
    let files = [
        ("a.parquet", &parquet_of("n\n9007199254740993\n")[..]),
        ("b.parquet", &parquet_of("n\n1e3\n")),
    ];
    assert_mentions(
        folder_of(&files).unwrap_err(),
        &["a.parquet", "9007199254740993", "row 1", "double"],
    );
}

#[test]
fn folders_named_for_values_become_columns() {
    let index = folder_of(&[
        ("_SUCCESS", b"done"),
        ("day=2025-03-04/city=New%20York/month=03/part-0", b"n\n1\n2\n"),
        ("day=2025-03-04/city=New%20York/month=03/part-1", b""),
        ("day=2025-03-05/city=__HIVE_DEFAULT_PARTITION__/month=12/part-0", b"n\n3\n"),
    ])
    .unwrap()
    .index;
    assert_eq!(types(&index), ["bigint", "date", "text", "bigint"]);
    assert_eq!(
        rows(&index, "FROM t OFFSET 1"),
        ["2|2025-03-04|New York|3", "3|2025-03-05|NULL|12"]
    );
    assert_mentions(folder_of(&[]).unwrap_err(), &["no data file"]);
}

#[test]
fn no_part_of_a_table_with_a_log_is_read() {
    let (part, builder) = (parquet_of("n\n1\n"), Builder::default());
    for (format, log) in [
        ("Delta Lake", "lake/t/_delta_log/00000000000000000000.json"),
        ("Iceberg", "lake/t/metadata/v1.metadata.json"),
        ("Iceberg", "lake/t/metadata/v12.metadata.json.gz"),
        ("Iceberg", "lake/t/metadata/00002-5c1e0a9b-7d34-4f6e-8a21-03b9c4d5e6f7.gz.metadata.json"),
        ("Hudi", "lake/t/.hoodie/hoodie.properties"),
    ] {
        let file = "lake/t/data/day=1/a.parquet";
        let folder = folder_with(&[(log, &b"{}"[..]), (file, &part), ("lake/t/ids.csv", b"n\n7")]);
        let at = |path| folder.path().join(path);
        builder.build(&[at("lake/t/ids.csv")], at("t.sift")).unwrap();
        let mut paths = vec!["lake", "lake/t", "lake/t/data", "lake/t/data/day=1/..", file];
        #[cfg(unix)]
        {
            std::fs::create_dir(at("links")).unwrap();
            std::os::unix::fs::symlink(at(file), at("links/b.parquet")).unwrap();
            std::os::unix::fs::symlink(at("lake/t/data"), at("linked")).unwrap();
            paths.extend(["links", "links/b.parquet", "linked", "linked/day=1/a.parquet"]);
        }
        for path in paths.into_iter().map(|path| [at(path)]) {
            assert_mentions(builder.build_transient(&path).unwrap_err(), &[format, "export"]);
            let appended = builder.append(&path, at("t.sift"), Repeats::Force);
            assert_mentions(appended.unwrap_err(), &[format, "export"]);
        }
    }
}

#[test]
fn other_metadata_files_make_no_iceberg_table() {
    let part = parquet_of("n\n1\n");
    for stem in ["a", "2024-01", "20240101", "20240-report", "v", "v2-final"] {
        let metadata = format!("metadata/{stem}.metadata.json");
        let plain = folder_of(&[("a.parquet", &part), (&metadata, b"{\"n\":2}")]);
        assert_eq!(rows(&plain.unwrap().index, "FROM t"), ["1", "2"]);
    }
}

#[test]
fn a_repeat_is_found_among_many_files() {
    let names: Vec<String> = (0..300).map(|at| format!("parts/{at:03}.csv")).collect();
    let content = |at: usize| format!("n\n{}", format!("{at}\n").repeat(1 + at % 7));
    let files: Vec<_> = names.iter().enumerate().map(|(at, it)| (&**it, content(at))).collect();
    let (folder, builder) = (folder_with(&files), Builder::default());
    let [parts, path, late] = ["parts", "t.sift", "z.csv"].map(|it| folder.path().join(it));
    std::fs::write(&late, "n\n-1\n").unwrap();
    builder.build(&[&late], &path).unwrap();

    std::fs::write(&late, content(123) + "-2\n").unwrap();
    let refused = builder.append(&[&parts, &late], &path, Repeats::Refuse).unwrap_err();
    assert_mentions(refused, &["z.csv", "first 5 rows", "123.csv"]);
    let all: u64 = (0..300).map(|at| 1 + at % 7).sum();
    assert_eq!(builder.append(&[&parts, &late], &path, Repeats::Resume).unwrap().rows, all + 1);
    assert_eq!(builder.append(&[&parts, &late], &path, Repeats::Resume).unwrap().rows, 0);
}
