use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bitsift_server::postgres::{Options, Server};

use crate::source::ServedTables;
use crate::{arguments, interrupt, report};

#[derive(clap::Args)]
#[command(
    after_help = "The password is BITSIFT_PASSWORD, or else is made and printed. Any user and database name will do."
)]
pub struct Arguments {
    /// The address to listen on; any but loopback needs TLS or --unencrypted
    #[arg(long, default_value_t = Options::default().host)]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = Options::default().port)]
    port: u16,
    /// Allow INSERT, DELETE and UPDATE
    #[arg(long)]
    write: bool,
    /// A certificate chain in PEM; clients must then use TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept clients without TLS on any address, though others can then read their queries and rows
    #[arg(long)]
    unencrypted: bool,
    /// The maximum number of connected clients
    #[arg(long, value_name = "N", default_value = "100")]
    max_connections: NonZeroUsize,
    /// The longest message from a client, such as a statement with its parameters
    #[arg(long, value_name = "SIZE", default_value = "32M", value_parser = arguments::memory)]
    max_message: u64,
    /// How long a client may take to log in
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = arguments::positive_seconds)]
    login_timeout: Duration,
    /// How long a statement may take, including sending its rows; 0 is no limit
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    statement_timeout: Duration,
    #[command(flatten)]
    tables: ServedTables,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (password, is_made) = match std::env::var("BITSIFT_PASSWORD") {
        Err(std::env::VarError::NotPresent) => {
            (bitsift_server::random_secret().context("cannot make a password")?, true)
        }
        // The error would quote it.
        given => (
            given
                .ok()
                .filter(|it| !it.is_empty())
                .context("BITSIFT_PASSWORD is empty, or is not UTF-8")?,
            false,
        ),
    };
    let options = Options {
        host: arguments.host,
        port: arguments.port,
        tls: arguments.tls_cert.zip(arguments.tls_key),
        unencrypted: arguments.unencrypted,
        write: arguments.write,
        max_connections: arguments.max_connections.get(),
        max_message: arguments.max_message.try_into().unwrap_or(usize::MAX),
        login_timeout: arguments.login_timeout,
        statement_timeout: Some(arguments.statement_timeout).filter(|it| !it.is_zero()),
        log: |line| report::line(line),
    };
    let server = Server::bind(arguments.tables.open()?, &password, options)?;
    let stop = interrupt::ask_first()?;
    let made = if is_made { format!("password: {password}\n") } else { String::new() };
    write!(std::io::stdout(), "listening on {}\n{made}", server.address())?;
    server.run(&stop);
    Ok(())
}
