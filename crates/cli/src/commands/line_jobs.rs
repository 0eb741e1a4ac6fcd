//! `uniq`, `distinct`, `top`, `largest`, `smallest`, `intersect`, `union` and `diff`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use bitsift_lines::{Job, Keep, LEAST_MEMORY, Options};
use bitsift_table::ColumnKeys;

use super::approximate::Approximation;
use crate::arguments::{self, WrongUsage};
use crate::keys::{self, JobSettings, KeyOptions};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print each key once, in first-seen order
    Uniq {
        /// Print each key's count and a tab before it
        #[arg(short, long, conflicts_with = "approx")]
        count: bool,
        /// Print only the keys that occur once
        #[arg(short = 'u', long, conflicts_with_all = ["repeated", "approx"])]
        once: bool,
        /// Print only the keys that occur more than once
        #[arg(long, conflicts_with = "approx")]
        repeated: bool,
        #[command(flatten)]
        approximation: Approximation,
        #[command(flatten)]
        inputs: AnyInputs,
    },
    /// Print the number of distinct keys
    Distinct {
        #[command(flatten)]
        approximation: Approximation,
        #[command(flatten)]
        inputs: AnyInputs,
    },
    /// Print the most frequent keys, each after its count and a tab
    Top {
        #[command(flatten)]
        approximation: Approximation,
        #[command(flatten)]
        ranked: Ranked,
    },
    /// Print the keys with the highest values as numbers
    Largest(Ranked),
    /// Print the keys with the lowest values as numbers
    Smallest(Ranked),
    /// Print the keys that are in every file
    Intersect(SeveralInputs),
    /// Print the keys that are in any file
    Union(SeveralInputs),
    /// Print the keys that are in the first file and no other
    Diff(SeveralInputs),
}

#[derive(clap::Args)]
pub struct Ranked {
    /// How many keys
    #[arg(short, default_value_t = 10, value_name = "N")]
    k: u64,
    #[command(flatten)]
    inputs: AnyInputs,
}

#[derive(clap::Args)]
pub struct AnyInputs {
    /// Files with a key on each line [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: JobOptions,
}

#[derive(clap::Args)]
pub struct SeveralInputs {
    /// Files with a key on each line; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: JobOptions,
}

#[derive(clap::Args)]
struct JobOptions {
    /// Print keys in any order, where that is faster than first-seen order
    #[arg(long)]
    unordered: bool,
    /// The most resident memory, from 64M up [default: half of what the machine allows]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// Directory for temporary files
    #[arg(long, value_name = "DIR")]
    tmp: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyOptions,
}

fn memory(text: &str) -> Result<u64, &'static str> {
    arguments::memory(text)
        .ok()
        .filter(|&bytes| bytes >= LEAST_MEMORY)
        .ok_or("expected a size from 64M up")
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let any = |job, AnyInputs { files, options }, approximation| {
        run_job(job, &files, options, approximation)
    };
    let exactly = Approximation::default();
    let several = |job, SeveralInputs { files, options }| match files.len() {
        1 => bail!(WrongUsage("this takes two or more files; - is standard input".into())),
        _ => run_job(job, &files, options, Approximation::default()),
    };
    match command {
        Command::Uniq { count, once, repeated, approximation, inputs } => {
            let keep = if once {
                Keep::Once
            } else if repeated {
                Keep::Repeated
            } else {
                Keep::All
            };
            any(Job::Uniq { counts: count, keep }, inputs, approximation)
        }
        Command::Distinct { approximation, inputs } => any(Job::Distinct, inputs, approximation),
        Command::Top { approximation, ranked: Ranked { k, inputs } } => {
            any(Job::Top(k), inputs, approximation)
        }
        Command::Largest(Ranked { k, inputs }) => any(Job::Largest(k), inputs, exactly),
        Command::Smallest(Ranked { k, inputs }) => any(Job::Smallest(k), inputs, exactly),
        Command::Intersect(inputs) => several(Job::Intersect, inputs),
        Command::Union(inputs) => several(Job::Uniq { counts: false, keep: Keep::All }, inputs),
        Command::Diff(inputs) => several(Job::Diff, inputs),
    }
}

fn run_job(
    job: Job,
    files: &[PathBuf],
    JobOptions { unordered, memory, tmp, mut keys }: JobOptions,
    approximation: Approximation,
) -> anyhow::Result<()> {
    if files.iter().filter(|&file| file == Path::new("-")).count() > 1 {
        bail!(WrongUsage("standard input can be read only once".into()));
    }
    let is_typed = matches!(job, Job::Largest(_) | Job::Smallest(_));
    keys.job = JobSettings { is_typed, is_alone: files.len() < 2, memory, temporary: tmp.clone() };
    let memory = if keys.has_column() { memory.map(ColumnKeys::rest_of) } else { memory };
    if approximation.approx {
        return approximation.run(job, files, &keys, memory);
    }
    let options =
        Options { format: keys.format(), rule: keys.rule()?, memory, temporary: tmp, unordered };
    let summary = job.run(files, &options, &mut std::io::stdout())?;
    if job == Job::Distinct {
        writeln!(std::io::stdout(), "{}", summary.distinct)?;
    }
    keys::report_skipped(summary.skipped, &options.rule);
    Ok(())
}
