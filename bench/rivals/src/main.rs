//! Measures bitsift's structures against other libraries, and prints a JSON line for each case.
//! `bench/run` starts it and reports. It also generates lines, faster than Python could.

mod bandwidth;
mod bitmap;
mod generate;
mod race;
mod sketch;
mod study;
mod tree;

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let quick = arguments.extract_if(.., |argument| argument == "--quick").count() > 0;
    match arguments.as_slice() {
        [suite, seed, folders @ ..] if suite == "bitmap" => {
            bitmap::run(quick, seed.parse().expect("the seed is a number"), folders);
        }
        [suite, seed, part, keys] if suite == "sketch" => {
            let keys = keys.parse().expect("a number of keys");
            sketch::run(quick, seed.parse().expect("the seed is a number"), part, keys)
        }
        [suite, seed, part, file] if suite == "tree" => {
            tree::run(quick, seed.parse().expect("the seed is a number"), part, file)
        }
        [suite, seed, tables @ ..] if suite == "study" => {
            study::run(quick, seed.parse().expect("the seed is a number"), tables)
        }
        [command] if command == "bandwidth" => bandwidth::run(),
        [command, kind, lines, seed] if command == "generate" => {
            generate::run(
                kind,
                lines.parse().expect("a number of lines"),
                seed.parse().expect("a seed"),
            );
        }
        _ => panic!(
            "usage: rivals [--quick] bitmap SEED [FOLDER...] | sketch SEED PART KEYS | tree SEED PART FILE | study SEED TABLE TABLE | bandwidth | generate KIND LINES SEED"
        ),
    }
}
