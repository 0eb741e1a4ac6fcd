//! Saved filters and sketches, whose keys are any bytes.

mod build;
mod change;
mod facts;
mod file;
mod hashing;

use std::io::Write;

use bitsift_sketch::filter::{
    BlockedBloom, Bloom, CountingBloom, Cuckoo, Fuse, Membership, ScalableBloom,
};
use bitsift_sketch::{Buffer, CountMin, HyperLogLog, TopK};

pub use self::build::{Sizing, count_distinct, find_leaders};
pub use self::change::{Promise, merge};
pub use self::file::Opened;
pub use self::hashing::{ColumnType, Hasher};
use crate::report;

/// Any of them. `D` is its bytes: its own, or those of a mapped file.
pub enum Sketch<D = Buffer> {
    Bloom(Bloom<D>),
    Blocked(BlockedBloom<D>),
    Counting(CountingBloom<D>),
    Scalable(ScalableBloom<D>),
    Cuckoo(Cuckoo<D>),
    Fuse(Fuse<D>),
    Hll(HyperLogLog),
    CountMin(CountMin<D>),
    TopK(TopK),
}

impl<D: AsRef<[u8]> + Sync> Sketch<D> {
    /// As `build` calls it.
    pub fn kind(&self) -> &'static str {
        match self {
            Sketch::Bloom(_) | Sketch::Blocked(_) => "bloom",
            Sketch::Counting(_) => "counting",
            Sketch::Scalable(_) => "scalable",
            Sketch::Cuckoo(_) => "cuckoo",
            Sketch::Fuse(_) => "fuse",
            Sketch::Hll(_) => "hll",
            Sketch::CountMin(_) => "count-min",
            Sketch::TopK(_) => "top-k",
        }
    }

    pub fn as_filter(&self) -> Option<&(dyn Membership<Hash = u64> + Sync)> {
        match self {
            Sketch::Bloom(filter) => Some(filter),
            Sketch::Blocked(filter) => Some(filter),
            Sketch::Counting(filter) => Some(filter),
            Sketch::Scalable(filter) => Some(filter),
            Sketch::Cuckoo(filter) => Some(filter),
            Sketch::Fuse(filter) => Some(filter),
            Sketch::Hll(_) | Sketch::CountMin(_) | Sketch::TopK(_) => None,
        }
    }
}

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
    report::notice(format_args!(
        "bounds: each true count is from the one printed to {gap} more, and no other key has over {}",
        top.most_for_others()
    ));
    if leaders.first().map_or(0, |first| first.at_least) < top.most_for_others() {
        report::notice(
            "no key is frequent enough to stand out at this --error; lower it, or use the exact `top`",
        );
    }
    Ok(())
}
