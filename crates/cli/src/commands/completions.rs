use std::io::Write;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut crate::Cli::command(), "bitsift", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
