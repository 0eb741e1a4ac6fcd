//! Ctrl-C, for the commands that have a half-written file to clear away.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bitsift_io::AtomicFile;
use signal_hook::consts::{SIGINT, SIGTERM};

/// A flag that the first signal sets. A second one ends the process at once.
pub fn flag() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}

/// Starts an output file whose draft a signal removes before it ends the process.
pub fn output_file(path: &Path, replace: bool) -> anyhow::Result<AtomicFile> {
    let file = AtomicFile::create(path, replace)?;
    file.draft_path().map(|draft| remove_first(draft.to_owned())).transpose()?;
    Ok(file)
}

#[cfg(unix)]
fn remove_first(file: PathBuf) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let _ = std::fs::remove_file(&file);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
fn remove_first(_: PathBuf) -> io::Result<()> {
    Ok(())
}
