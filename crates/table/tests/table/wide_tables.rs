//! Tables of many columns, most of which are NULL in most rows.

use bitsift_table::{Builder, Repeats};

use crate::{assert_mentions, build_with, folder_with, parquet_of, rows};

fn with_memory(bytes: u64) -> Builder<'static> {
    Builder { memory: Some(bytes), ..Builder::default() }
}

#[test]
fn nulls_fill_no_segments() {
    let json: String = (0..3000).map(|at| format!("{{\"id\":{at},\"k{at}\":{at}}}\n")).collect();
    let index = build_with(&with_memory(64 << 20), &json).unwrap().index;
    assert_eq!(index.segment_count(), 1);
    assert_eq!(rows(&index, "SELECT id, k0, k2999 FROM t WHERE k2999 > 0"), ["2999|NULL|2999"]);
    let refused = build_with(&with_memory(4 << 20), json).unwrap_err();
    assert_mentions(refused, &["columns need more than", "`memory`"]);
}

#[test]
fn columns_of_any_density_keep_their_rows() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut json, mut csv, mut expected) = (String::new(), "a,b,c,d,e,f\n".to_owned(), Vec::new());
    // In a thousand rows, how many have each column. That changes along the file.
    let mut shares = [0; 5];
    for row in 0..30_000 {
        if row % 3000 == 0 {
            shares = shares.map(|_| random.choice([0, 1, 100, 300, 900, 1000]).unwrap());
        }
        let mut cells = vec![Some((30_000 - row).to_string())];
        cells.extend(shares.iter().enumerate().map(|(at, &share)| {
            let number = random.u32(..50);
            let value = if at % 2 == 0 { number.to_string() } else { format!("\"w{number}\"") };
            (row == 0 || random.u32(..1000) < share).then_some(value)
        }));
        let members = ('a'..)
            .zip(&cells)
            .filter_map(|(name, it)| Some(format!("\"{name}\":{}", it.as_ref()?)));
        json += &format!("{{{}}}\n", members.collect::<Vec<_>>().join(","));
        let joined = |null, between| {
            cells.iter().map(|it| it.as_deref().unwrap_or(null)).collect::<Vec<_>>().join(between)
        };
        csv += &(joined("", ",") + "\n");
        expected.push(joined("NULL", "|").replace('"', ""));
    }
    let start: String = csv.split_inclusive('\n').take(12_346).collect();
    let folder = folder_with(&[("all.jsonl", json), ("all.csv", csv), ("start.csv", start)]);
    let at = |name| folder.path().join(name);
    let small = Builder { segment_rows: Some(700), ..with_memory(4 << 20) };
    let sorted = Builder { sort_by: vec!["b".into(), "a".into()], ..Builder::default() };
    for file in ["all.jsonl", "all.csv"].map(|it| [at(it)]) {
        for builder in [&with_memory(1 << 20), &small, &Builder::default()] {
            assert!(rows(&builder.build_transient(&file).unwrap().index, "FROM t") == expected);
        }
        let index = sorted.build_transient(&file).unwrap().index;
        assert!(rows(&index, "FROM t ORDER BY a DESC") == expected);
        assert!(rows(&index, "FROM t") == rows(&index, "FROM t ORDER BY b, a"));
    }
    // A row is known by its values, in whichever form they came.
    Builder::default().build(&[at("start.csv")], at("t.sift")).unwrap();
    let resumed = Builder::default().append(&[at("all.jsonl")], at("t.sift"), Repeats::Resume);
    assert!(rows(&resumed.unwrap().index, "FROM t") == expected);
}

#[test]
fn a_wide_parquet_file_is_read_in_passes_or_refused() {
    let line = |row: usize| (0..1200).map(|at| format!("v{}", row * at % 97)).collect::<Vec<_>>();
    let file = |rows| {
        let header = (0..1200).map(|at| format!("c{at}")).collect::<Vec<_>>().join(",");
        parquet_of(&(0..rows).fold(header, |csv, row| csv + "\n" + &line(row).join(",")))
    };
    let index = build_with(&with_memory(8 << 20), file(120)).unwrap().index;
    assert!(rows(&index, "FROM t") == Vec::from_iter((0..120).map(|row| line(row).join("|"))));
    let refused = build_with(&with_memory(8 << 20), file(2000)).unwrap_err();
    assert_mentions(refused, &["1200 columns", "`memory` to 15M"]);
}
