//! `CF.*`.

use std::io::{self, Write};

use super::Access::{Compact, Delete, Insert, Read, Update};
use super::{Command, MANY, add_each, command};
use crate::call::Call;
use crate::reply::{EXISTS, NOT_FOUND, SYNTAX, error};
use crate::values::{Arriving, CHUNK_BYTES, CuckooSettings, CuckooValue, Kind};
use crate::{Error, Reply, Result};

const MOST_CAPACITY: u64 = 1 << 30;
const CAPACITY_RANGE: Error = error("Capacity must be in the range [2 * BUCKETSIZE, 1073741824]");
const NOT_LOADED: Error = error("Couldn't load chunk!");

pub fn commands() -> Vec<Command> {
    vec![
        command("cf.reserve", Insert, 2..=8, reserve),
        command("cf.add", Insert, 2..=2, |call| add_one(call, false)),
        command("cf.addnx", Insert, 2..=2, |call| add_one(call, true)),
        command("cf.insert", Insert, 3..=MANY, |call| insert(call, false)),
        command("cf.insertnx", Insert, 3..=MANY, |call| insert(call, true)),
        command("cf.exists", Read, 2..=2, |call| {
            Ok(Reply::Bool(readable(call).is_some_and(|it| it.contains(call.arguments[2]))))
        }),
        command("cf.mexists", Read, 2..=MANY, |call| {
            let filter = readable(call);
            Ok(Reply::bools(
                call.arguments[2..].iter().map(|item| filter.is_some_and(|it| it.contains(item))),
            ))
        }),
        command("cf.count", Read, 2..=2, |call| {
            Ok(Reply::Count(readable(call).map_or(0, |it| it.copies(call.arguments[2]))))
        }),
        command("cf.del", Delete, 2..=2, |call| {
            let item = call.arguments[2];
            Ok(Reply::Bool(call.subject::<CuckooValue>().or(Err(error("Not found")))?.remove(item)))
        }),
        // Moving a fingerprint to an older layer would shorten it, and raise the error.
        command("cf.compact", Compact, 1..=1, |call| {
            readable(call).map(|_| Reply::OK).ok_or(error("Cuckoo filter was not found"))
        }),
        command("cf.info", Read, 1..=1, |call| {
            Ok(Reply::Map(facts(call)?.map(|(name, value)| (name, Reply::Count(value))).into()))
        }),
        command("cf.debug", Read, 1..=1, |call| {
            let [_, buckets, layers, items, deleted, size, expansion, iterations] =
                facts(call)?.map(|it| it.1);
            Ok(Reply::text(format!(
                "bktsize:{size} buckets:{buckets} items:{items} deletes:{deleted} filters:{layers} max_iterations:{iterations} expansion:{expansion}"
            )))
        }),
        command("cf.scandump", Read, 2..=2, scan_dump),
        command("cf.loadchunk", Update, 3..=3, load_chunk),
    ]
}

/// A key of another type has no items.
fn readable<'a>(call: &'a Call) -> Option<&'a CuckooValue> {
    call.get(1).ok().flatten()
}

/// Whether there was none.
fn create_if_missing(call: &mut Call, settings: CuckooSettings) -> Result<bool> {
    let is_missing = call.get::<CuckooValue>(1)?.is_none();
    if is_missing {
        call.keys.reserve(settings.capacity * 3 / 2)?;
        call.set(1, CuckooValue::new(settings)?);
    }
    Ok(is_missing)
}

fn reserve(call: &mut Call) -> Result {
    if call.arguments.len().is_multiple_of(2) {
        return Err(call.wrong_arity());
    }
    let capacity: i64 = call.number(2).ok_or(error("Bad capacity"))?;
    let mut settings = CuckooSettings { capacity: capacity as u64, ..CuckooSettings::DEFAULT };
    for at in (3..call.arguments.len()).step_by(2) {
        let options = [
            ("BUCKETSIZE", 1, 255, &mut settings.bucket_size),
            ("MAXITERATIONS", 1, 65535, &mut settings.iterations),
            ("EXPANSION", 0, 32768, &mut settings.expansion),
        ];
        let (name, low, high, setting) =
            options.into_iter().find(|it| call.is(at, it.0)).ok_or(SYNTAX)?;
        call.number::<i64>(at + 1).ok_or_else(|| format!("Couldn't parse {name}"))?;
        *setting = call
            .within(at + 1, low..=high)
            .ok_or_else(|| format!("{name}: value must be in the range [{low}, {high}]"))?;
    }
    if !(2 * settings.bucket_size..=MOST_CAPACITY).contains(&settings.capacity) {
        return Err(CAPACITY_RANGE);
    } else if settings.expansion > 0 {
        settings.expansion = settings.expansion.next_power_of_two();
    }
    create_if_missing(call, settings)?.then_some(Reply::OK).ok_or(EXISTS)
}

/// Whether `item` was stored; `None` if the filter is full.
fn add(call: &mut Call, item: &[u8], only_new: bool) -> Result<Option<bool>> {
    let filter = call.subject::<CuckooValue>()?;
    if only_new && filter.contains(item) {
        return Ok(Some(false));
    } else if filter.add_within(item) {
        return Ok(Some(true));
    } else if filter.settings.expansion == 0 {
        return Ok(None);
    }
    let growth = 2 * filter.size() as u64;
    call.keys.reserve(growth)?;
    call.subject::<CuckooValue>()?.add_growing(item).map(|()| Some(true))
}

fn add_one(call: &mut Call, only_new: bool) -> Result {
    create_if_missing(call, CuckooSettings::DEFAULT)?;
    add(call, call.arguments[2], only_new)?.map(Reply::Bool).ok_or(error("Filter is full"))
}

fn insert(call: &mut Call, only_new: bool) -> Result {
    let (mut settings, mut at, mut creates) = (CuckooSettings::DEFAULT, 2, true);
    while at < call.arguments.len() && !call.is(at, "ITEMS") {
        if call.is(at, "NOCREATE") {
            creates = false;
        } else if call.is(at, "CAPACITY") {
            at += 1;
            call.number::<i64>(at).ok_or(error("Bad capacity"))?;
            settings.capacity =
                call.within(at, 2 * settings.bucket_size..=MOST_CAPACITY).ok_or(CAPACITY_RANGE)?;
        } else {
            return Err(error("Unknown argument received"));
        }
        at += 1;
    }
    if at + 1 >= call.arguments.len() {
        return Err(call.wrong_arity());
    } else if !creates {
        call.get::<CuckooValue>(1)?.ok_or(NOT_FOUND)?;
    }
    create_if_missing(call, settings)?;
    add_each(call, at + 1, |call, item| {
        Ok(match add(call, item, only_new)? {
            stored if only_new => Reply::Integer(stored.map_or(-1, i64::from)),
            Some(stored) => Reply::Bool(stored),
            None => Reply::ByProtocol(Box::new([Reply::Integer(-1), Reply::Bool(false)])),
        })
    })
}

fn facts(call: &Call) -> Result<[(&'static str, u64); 8]> {
    let filter = call.get::<CuckooValue>(1)?.ok_or(NOT_FOUND)?;
    let CuckooSettings { capacity, bucket_size, iterations, expansion } = filter.settings;
    Ok([
        ("Size", filter.size() as u64),
        ("Number of buckets", (capacity / bucket_size).next_power_of_two()),
        ("Number of filters", filter.layers()),
        ("Number of items inserted", filter.items()),
        ("Number of items deleted", filter.deleted),
        ("Bucket size", bucket_size),
        ("Expansion rate", expansion),
        ("Max iterations", iterations),
    ])
}

/// Counts what is written, and keeps one chunk of it.
struct Window {
    start: u64,
    total: u64,
    chunk: Vec<u8>,
}

impl Write for Window {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let skipped = self.start.saturating_sub(self.total).min(bytes.len() as u64) as usize;
        self.chunk.extend(bytes[skipped..].iter().take(CHUNK_BYTES - self.chunk.len()));
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The chunks are the filter as it is stored, after a header with their length.
fn scan_dump(call: &mut Call) -> Result {
    let filter = call.get::<CuckooValue>(1)?.ok_or(NOT_FOUND)?;
    let cursor: u64 = call.number(2).ok_or(error("Invalid position"))?;
    let mut window = Window { start: cursor.wrapping_sub(1), total: 0, chunk: Vec::new() };
    filter.write_to(&mut window).or(Err(error("ERR the filter cannot be dumped")))?;
    let (cursor, bytes) = match (cursor, window.chunk.len()) {
        (0, _) if filter.items() > 0 => (
            1,
            Reply::Bytes(
                Arriving { total: window.total, bytes: Vec::new() }.into_value().to_bytes(),
            ),
        ),
        (_, 0) => (0, Reply::Nil),
        (_, length) => (cursor + length as u64, Reply::Bytes(window.chunk)),
    };
    Ok(Reply::Array(vec![Reply::Count(cursor), bytes]))
}

fn load_chunk(call: &mut Call) -> Result {
    let (cursor, chunk) =
        (call.within(2, 1u64..).ok_or(error("Invalid position"))?, call.arguments[3]);
    if cursor == 1 {
        if call.keys.get(1)?.is_some() {
            return Err(EXISTS);
        } else if !Arriving::FORMAT.recognises(chunk) {
            return Err(error(
                "Invalid header: only bitsift's cuckoo dumps can be loaded, not RedisBloom's; add the items again",
            ));
        }
        let arriving = Arriving::from_bytes(chunk)?;
        call.keys.reserve(arriving.total)?;
        call.set(1, arriving);
        return Ok(Reply::OK);
    }
    let Arriving { total, bytes } = call.subject()?;
    let (before, after) = (bytes.len(), (bytes.len() + chunk.len()) as u64);
    if cursor != after + 1 || after > *total || bytes.try_reserve(chunk.len()).is_err() {
        return Err(NOT_LOADED);
    }
    bytes.extend_from_slice(chunk);
    if after == *total {
        let filter = CuckooValue::from_bytes(bytes).inspect_err(|_| bytes.truncate(before))?;
        *call.keys.get_mut(1)?.ok_or(NOT_FOUND)? = filter.into_value();
    }
    Ok(Reply::OK)
}
