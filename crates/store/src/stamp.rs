//! Tells one version of an index from the next with one system call.

use std::fs::{File, Metadata};
use std::path::Path;
use std::sync::Arc;

use bitsift_io::Mapped;

use crate::MANIFEST_FILE;

/// Which file the manifest of an index was at some moment.
///
/// Two versions may have the same size and time. But each is a new file, and no new file gets the
/// inode of one that is still mapped.
#[derive(Clone)]
pub struct Stamp {
    /// The manifest's size.
    pub bytes: u64,
    identity: Identity,
    _pin: Option<Arc<Mapped>>,
}

/// The size and time, and the inode.
type Identity = ((u64, u64), u64);

fn identity(metadata: &Metadata) -> Option<Identity> {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Some((bitsift_io::stamp(metadata)?, inode))
}

impl Stamp {
    pub(super) fn of(index: &Path) -> Option<Stamp> {
        let path = index.join(MANIFEST_FILE);
        let file = File::open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        // Windows would not let a writer replace a mapped file.
        let pin = cfg!(unix).then(|| Mapped::new(&file, &path).ok()).flatten();
        Some(Stamp {
            bytes: metadata.len(),
            identity: identity(&metadata)?,
            _pin: pin.map(Arc::new),
        })
    }

    /// Whether it is that of the latest version of `index`, or `None` if that has no manifest.
    pub fn is_latest(&self, index: &Path) -> Option<bool> {
        Some(identity(&index.join(MANIFEST_FILE).metadata().ok()?)? == self.identity)
    }
}
