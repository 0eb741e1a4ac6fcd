use std::path::PathBuf;

use bitsift_table::{Appended, Repeats, Upserted};

use crate::interrupt;
use crate::report::{self, counted};
use crate::source::TableOptions;

#[derive(clap::Args)]
#[command(
    after_help = "The files are read with the options and conventions that the index was made with."
)]
pub struct Arguments {
    /// The index to add to
    index: PathBuf,
    /// Files or folders with the new rows; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Upsert: replace stored rows that match on these columns; if the files repeat a key, the last row wins
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    key: Vec<String>,
    /// Skip the rows that were already loaded, such as the start of a growing log
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Load all rows, even of a file that was loaded before
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(
    Arguments { index: path, files, key, resume, force, table }: Arguments,
) -> anyhow::Result<()> {
    let repeats = match (resume, force) {
        (true, _) => Repeats::Resume,
        (_, true) => Repeats::Force,
        _ => Repeats::Refuse,
    };
    interrupt::watch(interrupt::CtrlC::Exits)?;
    let (index, notices, done) = if key.is_empty() {
        let Appended { index, rows, notices } =
            table.build(&path, |it| it.append(&files, &path, repeats))?;
        (index, notices, format!("appended {}", counted(rows, "row")))
    } else {
        let Upserted { index, added, replaced, notices, .. } =
            table.build(&path, |it| it.upsert(&files, &path, &key, repeats))?;
        let (added, replaced) = (counted(added, "row"), counted(replaced, "row"));
        (index, notices, format!("added {added}, replaced {replaced}"))
    };
    notices.iter().for_each(report::notice);
    let rows = counted(index.rows(), "row");
    report::line(format_args!("{}: {done}, and now has {rows}", path.display()));
    Ok(())
}
