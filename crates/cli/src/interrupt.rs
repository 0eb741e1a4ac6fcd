//! Signals, for the commands that have half-written files to clear away, and for the prompt.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// What Ctrl-C does.
#[derive(Clone, Copy, PartialEq)]
pub enum CtrlC {
    /// The process dies of it, as of any other signal.
    Kills,
    /// The process says so, and exits with status 130.
    Exits,
    /// The work fails until [`resume`], and the process stays.
    Cancels,
}

/// From now on, a signal that ends the process first removes its drafts and locks. Only the first
/// call counts. An ignored signal stays ignored.
pub fn watch(ctrl_c: CtrlC) -> Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    start_watching(ctrl_c).context("cannot watch for signals")
}

/// For a server: the first SIGTERM or Ctrl-C only sets the flag that this returns. The next one ends
/// the process as [`watch`] does.
pub fn ask_first() -> Result<Arc<AtomicBool>> {
    let (stop, mut signals) = (Arc::new(AtomicBool::new(false)), vec![SIGTERM, SIGINT]);
    #[cfg(unix)]
    signals.push(libc::SIGHUP);
    signals.retain(|&signal| !is_ignored(signal));
    let (first, asked) = (first_of(&signals).context("cannot watch for signals")?, stop.clone());
    let wait = move || {
        first();
        let _ = watch(CtrlC::Kills);
        asked.store(true, Ordering::Relaxed);
    };
    std::thread::Builder::new().spawn(wait).context("cannot watch for signals")?;
    Ok(stop)
}

/// Forgets a Ctrl-C that has cancelled some work.
pub fn resume() {
    bitsift_io::interrupt_flag().store(false, Ordering::Relaxed);
}

fn start_watching(ctrl_c: CtrlC) -> std::io::Result<()> {
    let mut fatal = vec![SIGTERM];
    match ctrl_c {
        _ if is_ignored(SIGINT) => {}
        CtrlC::Cancels => _ = signal_hook::flag::register(SIGINT, bitsift_io::interrupt_flag())?,
        _ => fatal.push(SIGINT),
    }
    #[cfg(unix)]
    fatal.extend([libc::SIGHUP, libc::SIGQUIT]);
    fatal.retain(|&signal| !is_ignored(signal));
    let first = first_of(&fatal)?;
    std::thread::Builder::new().spawn(move || {
        let signal = first();
        bitsift_io::clean_up_for_exit();
        if signal == SIGINT && ctrl_c == CtrlC::Exits {
            crate::report::line("error: interrupted");
        } else {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        signal_hook::low_level::exit(crate::INTERRUPTED.into());
    })?;
    let stop_steps =
        |&signal: &c_int| signal_hook::flag::register(signal, bitsift_io::ending_flag());
    fatal.iter().map(stop_steps).try_for_each(|registered| registered.map(drop))
}

/// Catches `signals`, and returns a call that waits for one.
#[cfg(unix)]
fn first_of(signals: &[c_int]) -> std::io::Result<impl FnOnce() -> c_int + use<>> {
    let mut caught = signal_hook::iterator::Signals::new(signals)?;
    Ok(move || caught.forever().next().unwrap_or(SIGTERM))
}

#[cfg(not(unix))]
fn first_of(signals: &[c_int]) -> std::io::Result<impl FnOnce() -> c_int + use<>> {
    let is_caught = Arc::new(AtomicBool::new(false));
    signals
        .iter()
        .try_for_each(|&it| signal_hook::flag::register(it, is_caught.clone()).map(drop))?;
    Ok(move || {
        while !is_caught.load(Ordering::SeqCst) {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        SIGINT
    })
}

/// As SIGHUP is under `nohup`, and SIGINT in a job that a script starts with `&`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
