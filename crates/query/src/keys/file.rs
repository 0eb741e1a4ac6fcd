//! `IN (FROM 'file')` on a saved bitmap, saved networks or a list of keys.

use std::io::{BufRead, BufReader};
use std::path::Path;

use bitsift_io::{BitmapFile, Input, KeyKind, PathContext, Position};
use bitsift_value::spelling::{DateOrder, Moment, is_null_marker};
use bitsift_value::{Batch, Cell, Column, DataType, Error, Result, excerpt, fold_case};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{KeyCollector, Keys};
use crate::addresses::{notice_of_network, saved_networks};
use crate::expr::KeySet;
use crate::parameter::{BITMAP_NAME, open_bitmap};
use crate::runtime::encoding::{Decoder, Encoder};

const MEMBERS_AT_ONCE: usize = 1 << 16;

/// `column` is the name of what the keys are compared with, if it has one.
pub(crate) fn read_file(
    path: &Path,
    column: Option<&str>,
    mut keys: KeyCollector,
    notices: &mut Vec<String>,
) -> Result<Keys> {
    add_file(path, column, &mut keys, notices)?;
    keys.finish()
}

/// What follows the first byte of a packed file.
const SAVED: u8 = 0;
const LISTED: u8 = 1;
const NO_LINES: u8 = 2;

/// The same keys, for another process to [unpack](unpack_file).
pub(crate) fn pack_file(
    path: &Path,
    column: Option<&str>,
    mut keys: KeyCollector,
    notices: &mut Vec<String>,
) -> Result<Vec<u8>> {
    if let Some(saved) = add_file(path, column, &mut keys, notices)? {
        return Ok([&[SAVED][..], &saved.map()?[..]].concat());
    }
    keys.flush()?;
    let listed = match &keys.set {
        KeySet::Dense(bitmap) => {
            Column::from_keys(keys.waiting.data_type, bitmap.members().collect(), Vec::new())
        }
        KeySet::Hashed(set) => set.to_columns().remove(0),
        _ => unreachable!("only saved files make other sets"),
    };
    let mut encoder = Encoder::default();
    encoder.bytes.push(if keys.is_empty { NO_LINES } else { LISTED });
    encoder.write_batch(&Batch { rows: listed.len(), columns: vec![listed] });
    Ok(encoder.bytes)
}

pub(crate) fn unpack_file(packed: &[u8], mut keys: KeyCollector) -> Result<Keys> {
    let (kind, mut bytes) = (packed[0], &packed[1..]);
    if kind == SAVED {
        add_saved(bytes, "a file of keys".as_ref(), &mut keys)?;
    } else {
        let mut decoder = Decoder::new(&[keys.waiting.data_type], 0);
        decoder.read_batch(&mut bytes);
        keys.add_all(&decoder.finish().columns[0])?;
        keys.is_empty = kind == NO_LINES;
    }
    keys.finish()
}

/// Those of a parameter.
pub(crate) fn read_bitmap(saved: &[u8], mut keys: KeyCollector) -> Result<Keys> {
    add_members(&open_bitmap(saved)?, &mut keys, Path::new(BITMAP_NAME))?;
    keys.finish()
}

/// Returns the file if it is a saved structure, and no list.
fn add_file(
    path: &Path,
    column: Option<&str>,
    keys: &mut KeyCollector,
    notices: &mut Vec<String>,
) -> Result<Option<Input>> {
    let input = Input::fetch(path, &std::env::temp_dir())?;
    let path = if bitsift_io::remote::is_url(path) { input.name() } else { path };
    if add_saved(&input.map()?, path, keys)? {
        return Ok(Some(input));
    }
    add_lines(&input, column, keys, notices).map(|()| None)
}

/// Returns false if `bytes` are neither saved networks nor a saved bitmap.
fn add_saved(bytes: &[u8], path: &Path, keys: &mut KeyCollector) -> Result<bool> {
    let subject = keys.waiting.data_type;
    if let Some(networks) = saved_networks(bytes, subject, path, |it| keys.claim.set(it))? {
        keys.is_empty = networks.is_empty();
        keys.set = KeySet::Networks(networks.into());
        return Ok(true);
    }
    let Some(bitmap) = BitmapFile::open(bytes, path)? else { return Ok(false) };
    add_members(&bitmap, keys, path).map(|()| true)
}

fn add_members(
    BitmapFile { kind, members, .. }: &BitmapFile,
    keys: &mut KeyCollector,
    path: &Path,
) -> Result<()> {
    let own = keys.waiting.data_type;
    if own != DataType::Text && own.scale() != Some(0) {
        return Err(Error::input(
            path,
            format!("a bitmap holds whole numbers or addresses, and not a {own}"),
        ));
    } else if own == DataType::Text && members.len() > super::MOST_RANGES as u64 {
        // Spelled out, they would take many times the room.
        keys.claim.set(members.serialized_size().min(8 * members.len() as usize))?;
        let members = members.to_roaring();
        keys.claim.set(members.allocations().map(|block| block.size()).sum())?;
        keys.set = KeySet::Spelled { members, are_addresses: *kind == KeyKind::Addresses };
        keys.is_empty = false;
        return Ok(());
    } else if own != DataType::Text && members.max().is_some_and(|it| i64::try_from(it).is_ok()) {
        let (mut rest, of) = (members.iter().map(|it| it as i64), Column::from_keys);
        for _ in 0..members.len().div_ceil(MEMBERS_AT_ONCE as u64) {
            keys.add_all(&of(own, rest.by_ref().take(MEMBERS_AT_ONCE).collect(), Vec::new()))?;
        }
        return Ok(());
    }
    members.iter().try_for_each(|member| match u32::try_from(member) {
        Ok(address) if own == DataType::Text && *kind == KeyKind::Addresses => {
            keys.add(Cell::Text(std::net::Ipv4Addr::from_bits(address).to_string().as_bytes()), own)
        }
        _ => keys.add(Cell::Key(member.into()), DataType::UBigInt),
    })
}

/// A key a line. The first is a header if it is the `column`'s name, or cannot be a key.
fn add_lines(
    input: &Input,
    column: Option<&str>,
    keys: &mut KeyCollector,
    notices: &mut Vec<String>,
) -> Result<()> {
    let (path, own) = (input.name(), keys.waiting.data_type);
    let name = path.to_string_lossy().to_lowercase();
    let name =
        [".gz", ".zst", ".bz2", ".xz"].iter().fold(&*name, |name, it| name.trim_end_matches(it));
    let (is_csv, is_text) =
        (name.ends_with(".csv") || name.ends_with(".tsv"), own == DataType::Text);
    let bytes = input.decompressed(&Position::default())?;
    let (text, mut is_first) =
        (DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes), true);
    let mut advice = None;
    for (number, line) in (1..).zip(BufReader::new(text).split(b'\n')) {
        let fault = |problem: String| Error::at_line(path, number, problem);
        let line = String::from_utf8(line.at("read", path)?)
            .map_err(|_| fault("this is neither UTF-8 text nor a saved bitmap".into()))?;
        let line = line.trim_ascii();
        if line.trim().is_empty() || !is_text && is_null_marker(line.as_bytes()) {
            continue;
        }
        let key = if is_csv {
            sole_field(line).map_err(fault)?
        } else if line.starts_with('"') && line.ends_with('"') {
            return Err(fault(
                "this key is in quotes; only a file that ends in .csv has those taken off".into(),
            ));
        } else {
            line.into()
        };
        advice = advice.or_else(|| notice_of_network(Cell::Text(key.as_bytes()), true));
        let is_name =
            is_first && column.is_some_and(|column| fold_case(column) == fold_case(key.trim()));
        match (!is_name).then(|| add_spelled(&key, keys)) {
            Some(Ok(())) => {}
            Some(Err(full @ Error::Memory(_))) => return Err(full),
            Some(Err(_)) if !is_first || !key.trim().starts_with(char::is_alphabetic) => {
                return Err(fault(format!("\"{}\" is no {own}", excerpt(&key))));
            }
            None if is_csv || !is_text => {}
            _ => notices.push(format!(
                "{}: the first line, \"{}\", is taken as a header",
                path.display(),
                excerpt(&key)
            )),
        }
        is_first = false;
    }
    notices.extend(advice);
    Ok(())
}

/// Adds a key as a data file spells it: a date is not cut from a time, and an offset counts.
fn add_spelled(key: &str, keys: &mut KeyCollector) -> Result<()> {
    let moment =
        keys.waiting.data_type.is_moment().then(|| Moment::parse(key.as_bytes())).flatten();
    match moment
        .filter(|it| !it.ambiguous && !it.short_year)
        .and_then(|it| it.nanos(DateOrder::DayFirst))
    {
        Some(nanos) => keys.add(Cell::Key(nanos), DataType::Timestamp),
        None => keys.add(Cell::Text(key.as_bytes()), DataType::Text),
    }
}

/// The value in a line of a CSV file that has one column.
fn sole_field(line: &str) -> std::result::Result<String, String> {
    match line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) if !quoted.replace("\"\"", "").contains('"') => {
            Ok(quoted.replace("\"\"", "\""))
        }
        None if !line.contains([',', ';', '\t']) && !line.starts_with('"') => Ok(line.into()),
        _ => {
            Err("this is more than one key; name the column, as in IN (SELECT id FROM 'file')"
                .into())
        }
    }
}
