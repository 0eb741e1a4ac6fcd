//! Measures bitsift's structures against other libraries, and prints a JSON line for each case.
//! `bench/run` starts it and reports.

mod bitmap;
mod race;

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let quick = arguments.extract_if(.., |argument| argument == "--quick").count() > 0;
    match arguments.as_slice() {
        [suite, seed, folders @ ..] if suite == "bitmap" => {
            bitmap::run(quick, seed.parse().expect("the seed is a number"), folders);
        }
        _ => panic!("usage: rivals [--quick] bitmap SEED [FOLDER...]"),
    }
}
