//! Every structure against exact answers, the formulas and other libraries.

mod counting;
mod filters;
mod parquet_files;
mod rates;
mod stored;

/// Keys of the two shapes that weak hashing fails on.
const SHAPES: [fn(u64) -> Vec<u8>; 2] = [
    |number| number.to_string().into_bytes(),
    |number| format!("https://example.org/items/{number}?page=1").into_bytes(),
];

fn key(number: u64) -> Vec<u8> {
    SHAPES[0](number)
}
