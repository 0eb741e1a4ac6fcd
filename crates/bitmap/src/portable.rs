//! Roaring's portable format, which every Roaring library reads.

use std::io::{self, Write};

use crate::{Container, ContainerKind, ContainerView};

const COOKIE_WITHOUT_RUNS: u32 = 12346;
const COOKIE_WITH_RUNS: u32 = 12347;
/// A bitmap with runs has no offsets below this many containers.
const OFFSETS_FROM: usize = 4;

/// Writes ascending, distinct `members`: in the 32-bit format if all fit, else in the 64-bit one.
pub fn write_sorted(members: &[u64], output: &mut impl Write) -> io::Result<()> {
    if members.last().is_none_or(|&last| last <= u32::MAX.into()) {
        return write_low_halves(members, output);
    }
    let buckets = || members.chunk_by(|a, b| a >> 32 == b >> 32);
    output.write_all(&(buckets().count() as u64).to_le_bytes())?;
    for bucket in buckets() {
        output.write_all(&((bucket[0] >> 32) as u32).to_le_bytes())?;
        write_low_halves(bucket, output)?;
    }
    Ok(())
}

fn write_low_halves(members: &[u64], output: &mut impl Write) -> io::Result<()> {
    let containers: Vec<(u16, Container)> = members
        .chunk_by(|a, b| a >> 16 == b >> 16)
        .map(|chunk| {
            let low: Vec<u16> = chunk.iter().map(|&member| member as u16).collect();
            ((chunk[0] >> 16) as u16, Container::from_sorted(&low, Container::SMALLEST))
        })
        .collect();
    let is_runs = |container: &Container| container.view().kind() == ContainerKind::Runs;
    let has_runs = containers.iter().any(|(_, container)| is_runs(container));

    let mut header = Vec::new();
    if has_runs {
        header.extend((COOKIE_WITH_RUNS | (containers.len() as u32 - 1) << 16).to_le_bytes());
        header.extend(containers.chunks(8).map(|eight| {
            eight.iter().rev().fold(0, |flags, (_, next)| flags << 1 | u8::from(is_runs(next)))
        }));
    } else {
        header.extend(COOKIE_WITHOUT_RUNS.to_le_bytes());
        header.extend((containers.len() as u32).to_le_bytes());
    }
    for (key, container) in &containers {
        header.extend(key.to_le_bytes());
        header.extend(((container.view().count() - 1) as u16).to_le_bytes());
    }
    if !has_runs || containers.len() >= OFFSETS_FROM {
        let mut offset = header.len() + 4 * containers.len();
        for (_, container) in &containers {
            header.extend((offset as u32).to_le_bytes());
            offset += container.view().bytes().len() + 2 * usize::from(is_runs(container));
        }
    }
    output.write_all(&header)?;
    for (_, container) in &containers {
        if let ContainerView::Runs(runs) = container.view() {
            output.write_all(&(runs.len() as u16).to_le_bytes())?;
        }
        output.write_all(container.view().bytes())?;
    }
    Ok(())
}
