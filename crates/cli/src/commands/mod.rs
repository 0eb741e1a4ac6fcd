//! A file for each subcommand, or family of them.

mod append;
mod approximate;
mod build;
mod change;
mod compact;
mod complete;
mod completions;
mod count;
mod explore;
mod index;
mod info;
mod line_jobs;
mod list;
mod lookup;
mod matching;
mod merge;
mod query;
mod serve;
mod tree;
mod verify;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Index data files (CSV, JSON, Parquet, Arrow, xlsx or logs) as one table
    Index(index::Arguments),
    /// Run SQL on indexes or data files; INSERT, UPDATE and DELETE change an index
    Query(query::Arguments),
    /// Print the number of rows that meet a condition
    Count(count::Arguments),
    /// Explore tables in the browser, with a chart for each column and click-to-filter
    Explore(explore::Arguments),
    /// Serve tables over the Postgres protocol, to psql, dashboards and database drivers
    Serve(serve::Arguments),
    /// Add the rows of data files to an index, atomically
    Append(append::Arguments),
    /// Merge an index's small segments, erase its deleted rows, and update its format
    Compact(compact::Arguments),
    #[command(flatten)]
    LineJob(line_jobs::Command),
    /// Build a bitmap, filter, sketch, word list or network list from lines, and save it
    Build(build::Arguments),
    /// Print the lines whose key is in a saved structure
    Match(matching::Arguments),
    /// Print each key with its estimated count, its weight, or the label of its network
    Lookup(lookup::Arguments),
    /// Add keys to a saved structure, atomically
    Add(change::Addition),
    /// Remove keys from a saved structure, atomically
    ///
    /// Works on a bitmap, words, networks, or a counting or cuckoo filter. In a filter, each line
    /// removes one copy of its key. Remove only keys that were added: removing a false positive
    /// takes away another key's entry, and that key may then stop matching.
    Remove(change::Arguments),
    /// Combine saved structures into one
    Merge(merge::Arguments),
    /// Print the members of a bitmap, words or networks, or the most frequent keys of a top-k
    List(list::Arguments),
    /// Autocomplete a prefix, or suggest spellings, from a saved word list
    Complete(complete::Arguments),
    /// Turn a table of ids and parents into a nested set, paths or a closure table
    Tree(tree::Arguments),
    /// Show what an index or a saved structure holds
    Info(info::Arguments),
    /// Check every byte of an index or a saved structure
    Verify(verify::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Command {
    /// Whether its first thread only waits for clients, and so cannot help with their work.
    pub fn is_server(&self) -> bool {
        matches!(self, Command::Serve(_) | Command::Explore(_))
    }

    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Command::Index(arguments) => index::run(arguments),
            Command::Query(arguments) => query::run(arguments),
            Command::Count(arguments) => count::run(arguments),
            Command::Explore(arguments) => explore::run(arguments),
            Command::Serve(arguments) => serve::run(arguments),
            Command::Append(arguments) => append::run(arguments),
            Command::Compact(arguments) => compact::run(arguments),
            Command::LineJob(command) => line_jobs::run(command),
            Command::Build(arguments) => build::run(arguments),
            Command::Match(arguments) => matching::run(arguments),
            Command::Lookup(arguments) => lookup::run(arguments),
            Command::Add(arguments) => change::add(arguments),
            Command::Remove(arguments) => change::remove(arguments),
            Command::Merge(arguments) => merge::run(arguments),
            Command::List(arguments) => list::run(arguments),
            Command::Complete(arguments) => complete::run(arguments),
            Command::Tree(arguments) => tree::run(arguments),
            Command::Info(arguments) => info::run(arguments),
            Command::Verify(arguments) => verify::run(arguments),
            Command::Completions(arguments) => completions::run(arguments),
        }
    }
}
