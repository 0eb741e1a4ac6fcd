//! The chunks of a dump are stretches of a filter's layers, which are taken as one run of bytes.

/// The most that `SCANDUMP` returns at once.
pub const MOST_BYTES: usize = 16 << 20;

/// Given the layers' lengths, the one that holds `offset`, and the offset there.
pub fn locate(mut lengths: impl Iterator<Item = usize>, mut offset: u64) -> Option<(usize, usize)> {
    let layer =
        lengths.position(|it| offset.checked_sub(it as u64).map(|rest| offset = rest).is_none())?;
    Some((layer, offset as usize))
}

/// Empty at the end.
pub fn at<'a>(mut layers: impl Iterator<Item = &'a [u8]> + Clone, offset: u64) -> &'a [u8] {
    let found = locate(layers.clone().map(<[u8]>::len), offset);
    let rest = found.and_then(|(at, start)| layers.nth(at)?.get(start..)).unwrap_or_default();
    &rest[..rest.len().min(MOST_BYTES)]
}
