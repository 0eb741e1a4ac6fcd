//! `uniq`, `distinct` and `top` with `--approx`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use bitsift_io::lines::ReadLimits;
use bitsift_lines::Job;
use bitsift_sketch::filter::{Membership, ScalableBloom};

use crate::keys::{self, KeyOptions, Keys};
use crate::saved::sketch::{self, Hasher};
use crate::{arguments, report};

const DROPPED: f64 = 0.0001;
const FIRST_CAPACITY: u64 = 1 << 20;
const AHEAD: usize = 8;
/// For the program and its buffers.
const RESERVE: u64 = 24 << 20;

#[derive(clap::Args, Default)]
pub struct Approximation {
    /// Estimate, in far less memory and with no temporary files
    #[arg(long)]
    pub approx: bool,
    /// How far --approx may be off. uniq may drop this share of new keys [default: 0.0001]. For
    /// distinct it is the standard error [0.0082]. top may undercount by this share of all lines [0.0001]
    #[arg(long, value_name = "P", requires = "approx", value_parser = arguments::probability, allow_negative_numbers = true)]
    error: Option<f64>,
}

impl Approximation {
    /// `job` is `Distinct`, `Top` or a plain `Uniq`.
    pub fn run(
        &self,
        job: Job,
        files: &[PathBuf],
        options: &KeyOptions,
        memory: Option<u64>,
    ) -> Result<()> {
        let longest_line =
            memory.map_or(ReadLimits::default().longest_line, |memory| (memory / 64) as usize);
        let limits = ReadLimits { chunk_bytes: 256 << 10, wave_chunks: 24, longest_line };
        let keys = options.open_within(files, limits)?;
        let line_end = options.format().line_end();
        match job {
            Job::Distinct => distinct(keys, self.error),
            Job::Top(k) => {
                sketch::print_leaders(&sketch::find_leaders(k, self.error, keys)?, line_end)
            }
            _ => uniq(
                keys,
                self.error.unwrap_or(DROPPED),
                memory.map_or(u64::MAX, |all| all - all / 16 - RESERVE),
                line_end,
            ),
        }
    }
}

fn distinct(keys: Keys, error: Option<f64>) -> Result<()> {
    let sketch = sketch::count_distinct(error, Hasher::Native, keys)?;
    let (estimate, margin) = (sketch.estimate().round(), 1.96 * sketch.standard_error());
    writeln!(std::io::stdout(), "{estimate}")?;
    let (low, high) = ((estimate / (1.0 + margin)).floor(), (estimate / (1.0 - margin)).ceil());
    report::notice(format_args!("95% interval: {low} to {high}"));
    Ok(())
}

fn uniq(Keys { mut reader, rule }: Keys, error: f64, memory: u64, line_end: u8) -> Result<()> {
    let (mut seen, mut output) =
        (ScalableBloom::new(FIRST_CAPACITY, error)?, std::io::stdout().lock());
    let (mut text, mut skipped) = (Vec::new(), 0);
    while let Some(wave) = reader.next_wave()? {
        for chunk in wave {
            let keys: Vec<(&[u8], u64)> = chunk
                .lines()
                .filter_map(|line| rule.key(line))
                .map(|key| (key, seen.hash(key)))
                .collect();
            if bytes_after(&seen, keys.len() as u64) > memory {
                bail!(
                    "the filter would outgrow --memory; raise that or --error, or leave out --approx"
                );
            }
            text.clear();
            for (at, &(key, hash)) in keys.iter().enumerate() {
                keys.get(at + AHEAD).into_iter().for_each(|&(_, later)| seen.prefetch(later));
                if seen.insert_new(hash)? {
                    text.extend_from_slice(key);
                    text.push(line_end);
                }
            }
            output.write_all(&text)?;
            skipped += (chunk.line_count - keys.len()) as u64;
        }
        output.flush()?;
    }
    keys::report_skipped(skipped, &rule);
    Ok(())
}

/// At most, after `more` keys. A new layer has twice the keys, and at most 1.5 times the bits for each.
fn bytes_after(filter: &ScalableBloom, more: u64) -> u64 {
    let now: u64 = filter.layers().iter().map(|(layer, _)| layer.bit_count() / 8).sum();
    let full = filter.layers().last().filter(|(layer, count)| count + more > layer.capacity());
    now + full.map_or(0, |(layer, _)| 3 * layer.bit_count() / 8)
}
