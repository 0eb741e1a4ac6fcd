//! Files of any formats, and folders, as one table.

use bitsift_table::{Builder, Built, Result};

use crate::{assert_mentions, index, rows, types};

fn parquet_of(csv: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    index(csv).query("FROM t").unwrap().write_parquet(&mut bytes).unwrap().unwrap();
    bytes
}

fn folder_of(files: &[(&str, &[u8])]) -> Result<Built> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    Builder::default().build_transient(&[folder.path()])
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
