use std::io::Write;
use std::path::PathBuf;

use crate::source::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An index, or a data file or folder to index for this run only
    source: PathBuf,
    /// What would follow WHERE in SQL [default: every row]
    condition: Option<String>,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let index = arguments.table.open(&arguments.source)?;
    let (count, notices) =
        index.count_with_notices(arguments.condition.as_deref().unwrap_or("true"))?;
    notices.iter().for_each(crate::report::notice);
    Ok(writeln!(std::io::stdout(), "{count}")?)
}
