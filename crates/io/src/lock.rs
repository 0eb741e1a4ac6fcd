use std::fs::{File, TryLockError};
use std::path::Path;

use crate::{PathContext, Result};

/// Opens the file or directory at `path` as its only writer, until the handle is dropped or the process dies.
/// If another writer has it, this calls `on_wait` and waits. Readers are never held up.
pub fn lock_for_update(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let mut on_wait = Some(on_wait);
    loop {
        let file = File::open(path).at("open", path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait.take().into_iter().for_each(|tell| tell());
                file.lock().at("lock", path)?;
            }
            locked => locked.map_err(Into::into).at("lock", path)?,
        }
        // The writer before may have renamed a new file into place, and this lock is on the old.
        let locked = file.try_clone().and_then(same_file::Handle::from_file).at("lock", path)?;
        if locked == same_file::Handle::from_path(path).at("open", path)? {
            return Ok(file);
        }
    }
}
