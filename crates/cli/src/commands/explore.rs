use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use bitsift_server::explorer::{Options, Server};

use crate::source::ServedTables;
use crate::{arguments, explorer, interrupt, report};

#[derive(clap::Args)]
#[command(
    after_help = "It listens on 127.0.0.1 only. Whoever has the address that it prints can read the tables."
)]
pub struct Arguments {
    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// How long a query or an export may take; 0 is no limit
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    statement_timeout: Duration,
    #[command(flatten)]
    tables: ServedTables,
}

pub fn run(Arguments { port, no_open, statement_timeout, tables }: Arguments) -> Result<()> {
    let (memory, temporary) = (tables.options().memory(), tables.options().temporary_directory());
    let options = Options {
        port: port.unwrap_or(0),
        source: tables.name(),
        statement_timeout: Some(statement_timeout).filter(|it| !it.is_zero()),
        ..explorer::options(memory, temporary)
    };
    let database = tables.open_lazily(options.indexing.clone())?;
    let server = Server::bind(database, options)?;
    let stop = interrupt::ask_first()?;
    writeln!(std::io::stdout(), "{}", server.url())?;
    if !no_open && server.one_time_url().and_then(explorer::open_browser).is_err() {
        report::notice("no browser could be started; open that address in one");
    }
    report::line("Ctrl-C ends the explorer.");
    server.run(&stop);
    Ok(())
}
