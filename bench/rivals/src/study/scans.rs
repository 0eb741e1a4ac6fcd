//! `city = 0 AND (street = 1 OR street = 2)`, by a scan of rows and on three kinds of bitmap.

use std::hint::black_box;

use bitsift_bitmap::{Bitset, Roaring};

use crate::race::{print, race};

/// A city and a street.
type Row = [u32; 2];
const CITIES: usize = 5;
const STREETS: usize = 10;

/// A set of rows for each city, and then for each street.
fn index<S: Clone>(rows: &[Row], empty: S, insert: impl Fn(&mut S, usize)) -> Vec<S> {
    let mut sets = vec![empty; CITIES + STREETS];
    for (row, &[city, street]) in rows.iter().enumerate() {
        insert(&mut sets[city as usize], row);
        insert(&mut sets[CITIES + street as usize], row);
    }
    sets
}

fn wanted<S>(sets: &[S]) -> [&S; 3] {
    [0, CITIES + 1, CITIES + 2].map(|at| &black_box(sets)[at])
}

pub fn run(quick: bool, streets: &str, file: &str) {
    let text = std::fs::read_to_string(file).expect("the table can be read");
    let row =
        |line: &str| <[&str; 2]>::from(line.split_once(',').unwrap()).map(|it| it.parse().unwrap());
    let rows: &[Row] = &text.lines().skip(1).map(row).collect::<Vec<_>>();
    let data = &format!("addresses/{streets}");

    let booleans = || index(rows, vec![false; rows.len()], |set, row| set[row] = true);
    let words =
        || index(rows, Bitset::with_len(rows.len() as u64), |set, row| _ = set.set(row as u64));
    let roaring = || index(rows, Roaring::new(), |set, row| _ = set.insert(row as u32));
    race(
        data,
        "build",
        quick,
        &[
            ("list of booleans", Box::new(|| black_box(booleans()).len() as u64)),
            ("packed words", Box::new(|| black_box(words()).len() as u64)),
            ("Roaring", Box::new(|| black_box(roaring()).len() as u64)),
        ],
    );

    let (booleans, words, roaring) = (booleans(), words(), roaring());
    let passes = |&[city, street]: &Row| (city == 0) & ((street == 1) | (street == 2));
    let count_booleans = || {
        let [city, first, second] = wanted(&booleans);
        // Sums of bytes use the widest vectors, and 128 of them cannot overflow.
        let count = |((city, first), second): ((&[bool], &[bool]), &[bool])| {
            let rows = city.iter().zip(first).zip(second);
            u64::from(rows.map(|((a, b), c)| u8::from(a & (b | c))).sum::<u8>())
        };
        city.chunks(128).zip(first.chunks(128)).zip(second.chunks(128)).map(count).sum()
    };
    let count_words = || {
        let [city, first, second] = wanted(&words);
        ((first | second) & city).count()
    };
    let count_roaring = || {
        let [city, first, second] = wanted(&roaring);
        (first | second).intersection_len(city)
    };
    race(
        data,
        "query",
        quick,
        &[
            (
                "row scan",
                Box::new(|| {
                    black_box(rows).iter().map(|it| u32::from(passes(it))).sum::<u32>().into()
                }),
            ),
            ("list of booleans", Box::new(count_booleans)),
            ("packed words", Box::new(count_words)),
            ("Roaring", Box::new(count_roaring)),
        ],
    );

    let sizes = [
        ("list of booleans", booleans.iter().map(Vec::len).sum::<usize>()),
        ("packed words", words.iter().map(|set| size_of_val(set.words())).sum()),
        ("Roaring", roaring.iter().map(Roaring::serialized_size).sum()),
    ];
    print(data, "size", "KB", sizes.into_iter().map(|(name, bytes)| (name, bytes as f64 / 1e3)));
}
