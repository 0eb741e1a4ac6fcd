//! `house_number < 300` under each layout, all made of Roaring bitmaps.

use std::cell::RefCell;
use std::hint::black_box;

use bitsift_bitmap::Roaring;
use fastrand::Rng;

use crate::race::{Runner, print, race};

const ROWS: u32 = 200_000;
const VALUES: usize = 1000;
const LIMIT: usize = 300;

#[derive(Clone, Copy)]
enum Layout {
    Equality,
    Range,
    Sliced,
}

const LAYOUTS: [(&str, Layout); 3] =
    [("equality", Layout::Equality), ("range", Layout::Range), ("sliced", Layout::Sliced)];

impl Layout {
    /// Shows `take` each bitmap of a column whose numbers are below `values`.
    fn build(self, column: &[usize], values: usize, mut take: impl FnMut(&Roaring)) {
        if let Layout::Sliced = self {
            for bit in 0..=(values - 1).ilog2() {
                let (mut rows, mut count) = (vec![0; column.len()], 0);
                for (row, value) in (0..).zip(column) {
                    rows[count] = row;
                    count += value >> bit & 1;
                }
                take(&Roaring::from_slice(&rows[..count]));
            }
            return;
        }
        let (mut rows, mut so_far) = (vec![Vec::new(); values], Roaring::new());
        (0..).zip(column).for_each(|(row, &value)| rows[value].push(row));
        for own in rows.iter().map(|rows| Roaring::from_slice(rows)) {
            if let Layout::Equality = self {
                take(&own);
            } else {
                so_far |= &own;
                take(&so_far);
            }
        }
    }

    fn bitmaps(self, column: &[usize]) -> Vec<Roaring> {
        let mut bitmaps = Vec::new();
        self.build(column, VALUES, |bitmap| bitmaps.push(bitmap.clone()));
        bitmaps
    }

    fn rows_below(self, bitmaps: &[Roaring], limit: usize) -> Roaring {
        match self {
            Layout::Equality => Roaring::union_of(&bitmaps[..limit]),
            Layout::Range => bitmaps[limit - 1].clone(),
            Layout::Sliced => {
                let mut all = Roaring::new();
                all.insert_range(0..ROWS);
                // From the lowest bit up, the rows that are at least the limit in the bits so far.
                let at_least =
                    bitmaps.iter().enumerate().fold(all.clone(), |rows, (bit, slice)| {
                        if limit >> bit & 1 != 0 { rows & slice } else { rows | slice }
                    });
                all - &at_least
            }
        }
    }

    fn update(self, bitmaps: &mut [Roaring], row: u32, old: usize, new: usize) {
        let mut flip = |at: usize| _ = bitmaps[at].remove(row) || bitmaps[at].insert(row);
        match self {
            Layout::Equality => [old, new].into_iter().for_each(flip),
            Layout::Range => (old.min(new)..old.max(new)).for_each(flip),
            Layout::Sliced => (0..usize::BITS as usize)
                .filter(|bit| (old ^ new) >> bit & 1 != 0)
                .for_each(&mut flip),
        }
    }
}

fn print_sizes(operation: &str, column: &[usize], values: usize) {
    let size = |(name, layout): (&'static str, Layout)| {
        let mut bytes = 0;
        layout.build(column, values, |bitmap| bytes += bitmap.serialized_size());
        (name, bytes as f64 / f64::from(ROWS))
    };
    print("layouts", operation, "bytes a row", LAYOUTS.into_iter().map(size));
}

pub fn run(quick: bool, rng: &mut Rng) {
    let column: &[usize] = &(0..ROWS).map(|_| rng.usize(..VALUES)).collect::<Vec<_>>();
    let build = |(name, layout): (&'static str, Layout)| -> Runner {
        (name, Box::new(move || u64::from(black_box(layout.bitmaps(column)).is_empty())))
    };
    race("layouts", "build", quick, &LAYOUTS.map(build));
    print_sizes("size", column, VALUES);

    let query = |(name, layout): (&'static str, Layout)| -> Runner {
        let bitmaps = layout.bitmaps(column);
        let rows = layout.rows_below(&bitmaps, LIMIT);
        assert!(rows.iter().eq((0..ROWS).filter(|&row| column[row as usize] < LIMIT)), "{name}");
        (name, Box::new(move || layout.rows_below(&bitmaps, black_box(LIMIT)).len()))
    };
    race("layouts", "query", quick, &LAYOUTS.map(query));

    let seed = rng.u64(..);
    let update = |(name, layout): (&'static str, Layout)| -> Runner {
        let state = RefCell::new((layout.bitmaps(column), column.to_vec(), Rng::with_seed(seed)));
        let update = move || {
            let (bitmaps, column, rng) = &mut *state.borrow_mut();
            let (row, new) = (rng.u32(..ROWS), rng.usize(..VALUES));
            layout.update(bitmaps, row, std::mem::replace(&mut column[row as usize], new), new);
            row.into()
        };
        (name, Box::new(update))
    };
    race("layouts", "update one row", quick, &LAYOUTS.map(update));

    let mut unique: Vec<usize> = (0..ROWS as usize).collect();
    rng.shuffle(&mut unique);
    print_sizes("size of a unique column", &unique, unique.len());
}
