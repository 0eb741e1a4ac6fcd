//! Damages one column of a pinned segment, sets the checksums right, and queries that column.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bitsift_envelope::{Format, formats};
use bitsift_table::{DataType, Field, Index, quote_name};
use serde_json::Value;
use tempfile::TempDir;

use crate::tables::printed;

const PAGE_BYTES: usize = 4096;
/// A column's start, and its header's offset and length.
const ENTRY_BYTES: usize = 24;

/// One segment, as an index of its own.
pub struct Segment {
    version: u32,
    manifest: Value,
    data: Vec<u8>,
    deleted: Option<PathBuf>,
    /// For each column, queries that the sound segment answers.
    queries: Vec<Vec<String>>,
}

fn file_name(segment: &Value, file: &Value, ending: &str) -> String {
    let (number, fingerprint) = (segment["number"].as_u64(), file["fingerprint"].as_u64());
    format!("{:06}-{:016x}.{ending}", number.unwrap(), fingerprint.unwrap())
}

/// Every segment of the index in that folder of `crates/cli/tests/pinned`.
pub fn pinned(name: &str, version: u32) -> Vec<Segment> {
    let pins = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/cli/tests/pinned");
    let folder = pins.join(name).join("table.sift");
    let sealed = fs::read(folder.join("manifest")).unwrap();
    let format = Format { version, ..formats::INDEX };
    let whole: Value = serde_json::from_slice(format.open(&sealed).unwrap()).unwrap();
    let alone = |entry: &Value| {
        let mut manifest = whole.clone();
        manifest["segments"] = vec![entry.clone()].into();
        let mut data = fs::read(folder.join(file_name(entry, entry, "segment"))).unwrap();
        data.truncate(entry["data_bytes"].as_u64().unwrap() as usize);
        let deleted = entry.get("deleted").map(|it| folder.join(file_name(entry, it, "deleted")));
        let mut segment = Segment { version, manifest, data, deleted, queries: Vec::new() };
        let sound = segment.write(segment.data.clone());
        let index = Index::open(sound.path()).unwrap();
        let stored = &index.fields()[..entry["columns"].as_u64().unwrap() as usize];
        segment.queries = stored.iter().map(|field| queries(&index, field)).collect();
        segment
    };
    whole["segments"].as_array().unwrap().iter().map(alone).collect()
}

fn queries(index: &Index, field: &Field) -> Vec<String> {
    let ask = |sql: &str| printed(index.query(sql).unwrap(), 1).unwrap();
    let (name, is_list) = (quote_name(&field.name), field.data_type.element().is_some());
    let value = if is_list { format!("{name}[1]") } else { name.to_string() };
    let middle = ask(&format!("SELECT quantile_disc({value}, 0.5) FROM t")).remove(0).remove(0);
    let middle = middle.map_or("NULL".into(), |it| format!("'{}'", it.replace('\'', "''")));
    let mut all = vec![
        format!("SELECT {name} FROM t WHERE rowid % 997 < 3"),
        format!("SELECT count({name}), min({name}), max({name}) FROM t"),
        format!("SELECT count(DISTINCT {name}), max({name}) FROM t WHERE few > 0"),
        format!("SELECT {name}, count(*) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 3"),
        format!("SELECT id FROM t ORDER BY {name} DESC LIMIT 3"),
        format!("SELECT count(*) FROM t WHERE {value} = {middle}"),
        format!("SELECT sum(few) FROM t WHERE {value} = {middle} OR {name} IS NULL"),
        format!("SELECT sum(few), quantile_disc({value}, 0.3) FROM t WHERE {value} < {middle}"),
        format!("SELECT count(*) FROM t WHERE {name} IN (SELECT {name} FROM t WHERE rowid < 99)"),
    ];
    all.push(match field.data_type {
        DataType::Text => format!(
            "SELECT sum(length({name})) FROM t WHERE contains({name}, substring({middle}, 2, 6))"
        ),
        DataType::List(_) => format!(
            "SELECT x, count(*) FROM t, unnest({name}) u(x)
            WHERE list_contains({name}, {middle}) GROUP BY 1"
        ),
        moment if moment.is_moment() => format!("SELECT year({name}), count(*) FROM t GROUP BY 1"),
        _ => format!("SELECT few, sum({name}) FROM t GROUP BY 1"),
    });
    all.iter().for_each(|sql| drop(ask(sql)));
    all
}

impl Segment {
    fn write(&self, mut data: Vec<u8>) -> TempDir {
        let (folder, mut manifest) = (tempfile::tempdir().unwrap(), self.manifest.clone());
        let pages = data.chunks(PAGE_BYTES);
        let checksums: Vec<u8> = pages.flat_map(|it| crc32fast::hash(it).to_le_bytes()).collect();
        let entry = &mut manifest["segments"][0];
        entry["fingerprint"] = bitsift_sketch::hash(&checksums).into();
        data.extend(checksums);
        fs::write(folder.path().join(file_name(entry, entry, "segment")), data).unwrap();
        if let Some(deleted) = &self.deleted {
            // `fs::copy` fails if libFuzzer's timer interrupts it.
            let copy = folder.path().join(deleted.file_name().unwrap());
            fs::write(copy, fs::read(deleted).unwrap()).unwrap();
        }
        let format = Format { version: self.version, ..formats::INDEX };
        fs::write(folder.path().join("manifest"), format.seal(manifest.to_string().as_bytes()))
            .unwrap();
        folder
    }

    /// A column's header, all its bytes, the last ones before its header, and its entry.
    fn parts(&self, column: usize) -> [Range<usize>; 4] {
        let entry = self.data.len() - (self.queries.len() - column) * ENTRY_BYTES;
        let number = |at: usize| {
            u64::from_le_bytes(*self.data[entry + 8 * at..].first_chunk().unwrap()) as usize
        };
        let (start, header) = (number(0), number(0) + number(1));
        let (end, tail) = (header + number(2), header.saturating_sub(512).max(start));
        [header..end, start..end, tail..end, entry..entry + ENTRY_BYTES]
    }
}

/// `input` picks a segment, a column and a query. Each five bytes after that pick a part of the
/// column, a place in it, and the bits to flip there.
pub fn damage_and_query(segments: &[Segment], input: &[u8]) {
    let Some((choices, edits)) = input.split_first_chunk::<3>() else { return };
    let [segment, column, query] = choices.map(usize::from);
    let segment = &segments[segment % segments.len()];
    let column = column % segment.queries.len();
    let (mut data, parts) = (segment.data.clone(), segment.parts(column));
    for &[part, low, middle, high, bits] in edits.as_chunks::<5>().0 {
        let part = &parts[usize::from(part) % parts.len()];
        data[part.start + u32::from_le_bytes([low, middle, high, 0]) as usize % part.len()] ^= bits;
    }
    let (is_sound, folder) = (data == segment.data, segment.write(data));
    let queries = &segment.queries[column];
    let outcome = Index::open(folder.path()).and_then(|index| {
        let index = index.with_memory(256 << 20);
        match queries.get(query % (queries.len() + 1)) {
            Some(sql) => printed(index.query(sql)?, 10_000).map(drop),
            None => index.info().and(index.verify()),
        }
    });
    assert!(outcome.is_ok() || !is_sound, "{outcome:?}");
}
