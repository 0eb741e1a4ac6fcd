use std::io::Write;
use std::path::PathBuf;

use crate::report;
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
    let condition = arguments.condition.as_deref().unwrap_or("true");
    let (count, notices) =
        index.count_with_notices(condition).map_err(|error| report::in_sql(error, condition))?;
    notices.iter().for_each(report::notice);
    Ok(writeln!(std::io::stdout(), "{count}")?)
}
