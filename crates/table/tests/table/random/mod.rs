//! Random queries on random tables, under every layout, against a scan of plain rows.

mod condition;
mod query;
mod table;

use bitsift_table::{Builder, Layout};
use fastrand::Rng;

use self::query::Query;
use self::table::Table;
use crate::{build_with, try_cells};

fn agree(seed: u64, rows: usize, segment_rows: usize, queries: usize) {
    let mut rng = Rng::with_seed(seed);
    let table = Table::random(&mut rng, rows);
    let csv = table.csv();
    let indexes = [
        None,
        Some(Layout::Equality),
        Some(Layout::Range),
        Some(Layout::Sliced),
        Some(Layout::Packed),
        Some(Layout::Wah),
    ]
    .map(|layout| {
        let mut builder = Builder { segment_rows: Some(segment_rows), ..Builder::default() };
        for column in &table.columns {
            builder.read.types.push((column.name.clone(), column.kind.sql().parse().unwrap()));
            builder.layouts.extend(layout.map(|layout| (column.name.clone(), layout)));
        }
        let index = build_with(&builder, &csv).unwrap().index;
        assert!(index.info().unwrap().segments >= rows.div_ceil(segment_rows));
        (layout, index)
    });
    for _ in 0..queries {
        let mut query = Query::random(&mut rng, &table);
        let (sql, expected) = (query.sql(&table), query.scan(&table));
        for (layout, index) in &indexes {
            let context = || format!("seed {seed}, layout {layout:?}: {sql}");
            match (try_cells(index, &sql), &expected) {
                // A sum may also overflow in a row that is not shown.
                (Err(error), _) if error.to_string().contains("overflows") => {
                    query.remove_limits();
                    assert!(query.scan(&table).is_none(), "{}", context())
                }
                (Ok(found), Some(expected)) => {
                    assert_eq!(found.len(), expected.len(), "{}", context());
                    for (found, expected) in found.iter().zip(expected) {
                        let same =
                            found.iter().zip(expected).all(|(found, it)| it.is(found.as_deref()));
                        assert!(same, "{}\n{found:?}\n{expected:?}", context());
                    }
                }
                (found, _) => panic!("{}\n{:?}", context(), found.map(|rows| rows.len())),
            }
        }
    }
}

/// `BITSIFT_SEED` moves every test here to other tables and queries.
fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let base: u64 = std::env::var("BITSIFT_SEED").map_or(0, |seed| seed.parse().unwrap());
    (0..count).map(move |seed| base * 1000 + seed)
}

#[test]
fn small_tables() {
    for seed in seeds(40) {
        agree(seed, [0, 1, 7, 300, 3000][seed as usize % 5], 1000, 100);
    }
}

#[test]
fn several_blocks_and_segments() {
    for seed in seeds(4) {
        agree(seed + 100, 210_000, 140_000, 80);
    }
}
