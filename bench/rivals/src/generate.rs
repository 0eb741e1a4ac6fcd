//! Seeded lines for the lines suite, on standard output.

use std::io::Write;

/// A different number for each number.
fn scramble(mut number: u32) -> u32 {
    for _ in 0..2 {
        number = (number ^ number >> 16).wrapping_mul(0x45d9_f3b5);
    }
    number ^ number >> 16
}

pub fn run(kind: &str, lines: u32, seed: u64) {
    let (mut rng, mut printer, mut text) =
        (fastrand::Rng::with_seed(seed), itoa::Buffer::new(), Vec::new());
    let (salt, log_of_ranks) = (rng.u32(..), f64::from(lines / 5).ln());
    for line in 0..lines {
        let mut print = |number: u32, end: &[u8]| {
            text.extend_from_slice(printer.format(number).as_bytes());
            text.extend_from_slice(end);
        };
        match kind {
            // Zipf over a fifth as many addresses as lines.
            "addresses" => {
                let address =
                    scramble(((rng.f64() * log_of_ranks).exp() as u32) ^ salt).to_be_bytes();
                address
                    .into_iter()
                    .zip(b"...\n".chunks(1))
                    .for_each(|(part, end)| print(part.into(), end));
            }
            "integers" => print(rng.u32(..), b"\n"),
            // Distinct, of 45 bytes. Every other one of the second kind is among the first, in another order.
            "urls" | "other-urls" => {
                let shared = (u64::from(line / 2) * 2_654_435_761 % u64::from(lines)) as u32;
                let number = if kind == "urls" {
                    line
                } else if line % 2 == 0 {
                    shared
                } else {
                    lines + line
                };
                let number = u64::from(scramble(number ^ salt));
                text.extend_from_slice(b"https://www.example.com/catalog/");
                text.extend_from_slice(printer.format(1_000_000_000_000 + number * 97).as_bytes());
                text.push(b'\n');
            }
            _ => panic!("there are no lines of the kind {kind}"),
        }
        if text.len() >= 1 << 16 || line + 1 == lines {
            std::io::stdout().write_all(&text).expect("the output is open");
            text.clear();
        }
    }
}
