//! Reads one table on many machines, with the result that [`load`](crate::load) has on one.
//!
//! Tasks survey small files in groups and large ones in *stretches*, and report their *findings*. From
//! those the [`Plan`] settles the table as a survey of all files would. More tasks then write runs of rows.
//!
//! Two things cannot be known before all that precedes is read: where a row starts, and the header
//! that a file may go on from. Both are guessed and then checked, and a task that guessed wrongly is run again.

mod cuts;
mod files;
mod findings;
mod origin;
mod packing;
mod plan;
mod surveys;
mod task;

pub use packing::Sharing;
pub use plan::Plan;
pub use task::{Report, Task};
