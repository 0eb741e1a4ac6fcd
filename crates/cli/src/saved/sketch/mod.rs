//! Saved filters and sketches, whose keys are any bytes.

mod build;
mod change;
mod facts;
mod file;
mod hashing;

use std::io::Write;

pub use bitsift_sketch::Sketch;
use bitsift_sketch::TopK;

pub use self::build::{Sizing, count_distinct, find_leaders};
pub use self::change::{Promise, merge, with_added, with_removed};
pub use self::file::{Opened, write};
pub use self::hashing::{ColumnType, Hasher};
use crate::report;

/// Prints each leader after its lower bound, and tells how far the upper ones are.
pub fn print_leaders(top: &TopK, line_end: u8) -> anyhow::Result<()> {
    let (leaders, mut output) = (top.leaders(), std::io::BufWriter::new(std::io::stdout()));
    for leader in &leaders {
        write!(output, "{}\t", leader.at_least)?;
        output.write_all(leader.key)?;
        output.write_all(&[line_end])?;
    }
    output.flush()?;
    let gap = leaders.iter().map(|leader| leader.at_most - leader.at_least).max().unwrap_or(0);
    let bounds =
        if gap == 0 { "exact".into() } else { format!("from the one printed to {gap} more") };
    report::notice(format_args!(
        "bounds: each count is {bounds}, and no other key has over {}",
        top.most_for_others()
    ));
    if leaders.first().map_or(0, |first| first.at_least) < top.most_for_others() {
        report::notice(
            "no key is frequent enough to stand out at this --error; lower it, or use the exact `top`",
        );
    }
    Ok(())
}
