//! A file for each subcommand.

mod completions;
mod count;
mod index;
mod info;
mod query;
mod verify;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Index CSV, TSV or Parquet files as one table
    Index(index::Arguments),
    /// Answer SQL from an index or a data file
    Query(query::Arguments),
    /// Print the number of rows that meet a condition
    Count(count::Arguments),
    /// Show what an index holds, its layouts and its bytes
    Info(info::Arguments),
    /// Check every byte of an index
    Verify(verify::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Command::Index(arguments) => index::run(arguments),
            Command::Query(arguments) => query::run(arguments),
            Command::Count(arguments) => count::run(arguments),
            Command::Info(arguments) => info::run(arguments),
            Command::Verify(arguments) => verify::run(arguments),
            Command::Completions(arguments) => completions::run(arguments),
        }
    }
}
