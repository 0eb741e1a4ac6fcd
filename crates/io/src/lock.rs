//! One writer at a time. The lock is on an empty file of its own, open for writing: NFS keeps a
//! folder's lock from other hosts and refuses a read-only file's, and on Windows a lock on the data
//! would shut out readers. The file is there only while a writer is, or after a crash.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::access::{create_private, no_link};
use crate::output::hidden_stem;
use crate::{Access, Cleanup, Error, PathContext, Result, check_interrupt, parent_of, whole_step};

/// Waiting is by trying again, which an interrupt can end.
const PAUSE: Duration = Duration::from_millis(10);
/// Another user's lock is private for an instant after it is made.
const MOST_REFUSALS: u32 = 50;

/// The locks that threads hold, with their process, since a fork copies this. Where a file system
/// makes POSIX locks of them, threads would not shut each other out, and any close would unlock.
static CLAIMED: Mutex<BTreeSet<(u32, PathBuf)>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// Ends this thread's waits once it is set.
    static STOP: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

pub(crate) fn claimed() -> MutexGuard<'static, BTreeSet<(u32, PathBuf)>> {
    CLAIMED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
struct Claim((u32, PathBuf));

impl Claim {
    fn new(file: &Path) -> Option<Claim> {
        let key = (std::process::id(), file.to_owned());
        let is_new = claimed().insert(key.clone());
        is_new.then(|| Claim(key))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        claimed().remove(&self.0);
    }
}

/// Keeps other writers off until it is dropped or the process dies. Readers are never held up.
#[derive(Debug)]
pub struct Lock {
    // In the order of release.
    _removal: Cleanup,
    _file: File,
    _claim: Claim,
}

impl Lock {
    /// Locks the name `path`, whose data has `access`. If another writer has it, this calls
    /// `on_wait` and waits.
    pub fn beside(path: &Path, access: &Access, on_wait: impl FnOnce()) -> Result<Lock> {
        let folder = fs::canonicalize(parent_of(path)).at("write", path)?;
        let file = folder.join(hidden_stem(path) + ".lock");
        let (mut on_wait, mut refusals) = (Some(on_wait), 0);
        loop {
            match whole_step(|| Lock::attempt(&file, access)) {
                Ok(Some(lock)) => return Ok(lock),
                Ok(None) => {
                    refusals = 0;
                    on_wait.take().into_iter().for_each(|tell| tell());
                }
                Err(error) if is_passing(&error) && refusals < MOST_REFUSALS => refusals += 1,
                Err(error) if file.symlink_metadata().is_ok() => {
                    return Err(error).at("lock", &file);
                }
                Err(error) => return Err(error).at("write in", &folder),
            }
            check_interrupt()?;
            if STOP.with_borrow(|stop| stop.as_ref().is_some_and(|it| it.load(Ordering::Relaxed))) {
                return Err(Error::Interrupted);
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Runs `work`, whose waits for a lock on this thread are interrupted once `stop` is set.
    pub fn waiting_until<T>(stop: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<AtomicBool>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                STOP.set(self.0.take());
            }
        }
        let _outer = Restore(STOP.replace(Some(stop)));
        work()
    }

    /// `None` if another writer has it.
    fn attempt(path: &Path, access: &Access) -> io::Result<Option<Lock>> {
        let Some(claim) = Claim::new(path) else { return Ok(None) };
        let file = match create_private(path) {
            Ok(file) => access.give_to_lock(&file, path).map(|()| file),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                no_link().read(true).write(true).open(path)
            }
            Err(error) => Err(error),
        }?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // The writer before removes the file and then unlocks it, so this may be a lock on nothing.
        if !is_at(&file, path)? {
            return Ok(None);
        }
        let path = path.to_owned();
        let removal = Cleanup::new(move || _ = fs::remove_file(&path));
        Ok(Some(Lock { _removal: removal, _file: file, _claim: claim }))
    }
}

/// Whether another writer may be making or removing the file just now.
fn is_passing(error: &io::Error) -> bool {
    use ErrorKind::{NotFound, PermissionDenied, StaleNetworkFileHandle};
    matches!(error.kind(), NotFound | PermissionDenied | StaleNetworkFileHandle)
}

/// It opens nothing, since closing a second descriptor would drop a POSIX lock.
#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let (held, named) = (file.metadata()?, path.symlink_metadata()?);
    Ok(held.nlink() > 0 && (held.dev(), held.ino()) == (named.dev(), named.ino()))
}

#[cfg(not(unix))]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(same_file::Handle::from_file(file.try_clone()?)? == same_file::Handle::from_path(path)?)
}
