use std::time::UNIX_EPOCH;

/// A regular file's size, and when it was last changed in nanoseconds since 1970.
pub fn stamp(metadata: &std::fs::Metadata) -> Option<(u64, u64)> {
    let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    metadata.is_file().then_some((metadata.len(), modified.as_nanos() as u64))
}
