//! The `bitsift` command as a library, so that other packages can carry it too.

mod allocator;
mod arguments;
mod commands;
mod completion;
pub mod explorer;
mod interrupt;
mod keys;
mod output;
mod prompt;
mod report;
mod saved;
mod session;
mod source;
mod terminal;

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;

use clap::Parser;

/// Answer SQL on a table with bit operations, and do exact set jobs on huge files.
#[derive(Parser)]
#[command(name = "bitsift", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

const EXAMPLES: &str = "Examples:
  bitsift explore flights.csv
  bitsift index flights.csv
  bitsift query flights.sift \"SELECT carrier, count(*) FROM t GROUP BY carrier\"
  bitsift count flights.sift \"origin = 'JFK' AND dep_delay > 60\"
  bitsift top access.log -f 1
  bitsift build bitmap blocked.txt -o blocked.bits
  bitsift match blocked.bits access.log -f 1";

const MOST_THREADS: usize = 1024;
const FAILURE: u8 = 1;
const WRONG_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs the command with `arguments`, the program's name first, and returns its exit status.
///
/// ```
/// assert_eq!(bitsift::run(["bitsift", "verify", "no-such.sift"]), 1);
/// ```
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            // It quotes the argument, which may be a signed URL.
            match bitsift_io::remote::hide_secrets(&error.to_string()) {
                Cow::Owned(hidden) => report::line(hidden.trim_end()),
                Cow::Borrowed(_) => _ = error.print(),
            }
            return if error.use_stderr() { WRONG_USAGE } else { 0 };
        }
    };
    bitsift_io::set_interface(bitsift_io::Interface::Command);
    bitsift_remote::install();
    // As a member of the pool, this thread works instead of waiting to be woken. Building fails
    // only if a host program has its own pool, which then serves.
    let threads = cli.threads.map_or(0, |threads| threads.get().min(MOST_THREADS));
    if cli.command.is_server() {
        let cores = cli.threads.or(std::thread::available_parallelism().ok());
        allocator::limit_arenas(cores.map_or(1, NonZeroUsize::get));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let _ = if cli.command.is_server() { pool } else { pool.use_current_thread() }.build_global();
    cli.command.run().map_or_else(|error| fail(&error), |()| 0)
}

fn fail(error: &anyhow::Error) -> u8 {
    let is_closed_pipe = |cause: &std::io::Error| cause.kind() == ErrorKind::BrokenPipe;
    if error.chain().filter_map(|cause| cause.downcast_ref()).any(is_closed_pipe) {
        return 0;
    }
    // Every other file's errors come with its name.
    match error.chain().next().and_then(|only| only.downcast_ref::<std::io::Error>()) {
        Some(cause) => report::line(format_args!("error: cannot write standard output: {cause}")),
        None => report::error(error),
    }
    match error.downcast_ref() {
        // At the prompt, while its table was being indexed.
        _ if bitsift_io::check_interrupt().is_err() => INTERRUPTED,
        Some(bitsift_table::Error::Option(_)) => WRONG_USAGE,
        _ if error.is::<arguments::WrongUsage>() => WRONG_USAGE,
        _ => FAILURE,
    }
}
