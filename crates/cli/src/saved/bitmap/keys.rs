//! From lines to members, and back.

use anyhow::{Result, anyhow};
use bitsift_io::KeyKind;
use bitsift_io::lines::{Chunk, KeyRule, excerpt};
use rayon::prelude::*;

use crate::keys::Keys;

/// Shows `take` the members in `keys`, some millions at a time, in runs that ascend. The first key
/// settles `kind` if nothing has. Blank lines are skipped, and any other misfit is an error.
pub fn for_each_wave(
    Keys { mut reader, rule }: Keys,
    kind: &mut KeyKind,
    mut take: impl FnMut(&[u64]) -> Result<()>,
) -> Result<()> {
    // Each batch costs a pass over the whole bitmap, so batches are large.
    const BATCH: usize = 1 << 23;
    let mut batch = Vec::new();
    let mut flush = |batch: &mut Vec<u64>| {
        batch.par_sort_unstable();
        take(batch).map(|()| batch.clear())
    };
    while let Some(wave) = reader.next_wave()? {
        if *kind == KeyKind::Either {
            let first = wave
                .iter()
                .flat_map(Chunk::lines)
                .find(|line| !is_blank(line))
                .and_then(|line| rule.key(line));
            let fits = |kind: &KeyKind| first.is_some_and(|key| kind.member(key).is_some());
            *kind = [KeyKind::Integers, KeyKind::Addresses].into_iter().find(fits).unwrap_or(*kind);
        }
        let parsed: Vec<Result<Vec<u64>>> =
            wave.par_iter().map(|chunk| members(chunk, &rule, *kind)).collect();
        for members in parsed {
            batch.extend(members?);
        }
        if batch.len() >= BATCH {
            flush(&mut batch)?;
        }
    }
    flush(&mut batch)
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

fn members(chunk: &Chunk, rule: &KeyRule, kind: KeyKind) -> Result<Vec<u64>> {
    let mut members = Vec::with_capacity(chunk.line_count);
    for (number, line) in (chunk.first_line..).zip(chunk.lines()) {
        match rule.key(line).and_then(|key| kind.member(key)) {
            Some(member) => members.push(member),
            None if is_blank(line) => {}
            None => {
                return Err(anyhow!(
                    "{}, line {number}: {}",
                    chunk.name.display(),
                    fault(line, rule, kind)
                ));
            }
        }
    }
    Ok(members)
}

/// Why a line has no member.
fn fault(line: &[u8], rule: &KeyRule, kind: KeyKind) -> String {
    let Some(key) = rule.key(line) else {
        return format!("{} has no field {}", excerpt(line), rule.field_number().unwrap_or(1));
    };
    let shown = excerpt(key);
    if KeyKind::Either.member(key).is_some() {
        return format!(
            "{shown} cannot go in a bitmap of {}; integers and addresses do not mix",
            kind.name()
        );
    }
    let key = key.trim_ascii();
    let is_numeric = key.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    let hint = if key.starts_with(b"#") {
        "; a bitmap takes no comments"
    } else if key.contains(&b'/') {
        "; a bitmap takes single addresses, not networks"
    } else if key.contains(&b'\r') {
        "; only LF and CRLF end a line"
    } else if key.contains(&b' ')
        || key.contains(&b'\t')
        || key.contains(&b',')
        || key.contains(&b';')
    {
        "; -f and -d pick a field, and --column a column"
    } else if is_numeric
        && key.split(|&byte| byte == b'.').any(|part| matches!(part, [b'0', _, ..]))
    {
        "; leading zeros would be lost"
    } else {
        ""
    };
    format!("{shown} is neither an unsigned 64-bit integer nor an IPv4 address{hint}")
}
