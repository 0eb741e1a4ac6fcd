//! `CF.*`.

use std::io::{self, Write};

use super::Access::{Compact, Delete, Insert, Read, Update};
use super::{Command, MANY, add_each, command, most_capacity};
use crate::call::Call;
use crate::reply::{EXISTS, NOT_FOUND, SYNTAX, error};
use crate::values::redis_bloom::cuckoo::{Cuckoo, Header};
use crate::values::{Arriving, CuckooSettings, CuckooValue, Kind, OwnCuckoo, chunks};
use crate::{Error, Reply, Result, Value, pace};

/// Only RedisBloom's layout gets so far. It stops at 32 by default, which its users can raise.
const MOST_GROWN_LAYERS: u64 = 1024;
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
            call.afford(call.arguments.len() - 2, filter.map_or(0, CuckooValue::pace))?;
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
        command("cf.compact", Compact, 1..=1, compact),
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

fn compact(call: &mut Call) -> Result {
    let filter = readable(call).ok_or(error("Cuckoo filter was not found"))?;
    // An item is tried in each layer before its own.
    call.afford(filter.items().min(filter.size() as u64) as usize, filter.pace() / 2)
        .or(Err(error("ERR the filter has so many layers that this would block the server")))?;
    call.subject::<CuckooValue>()?.compact();
    Ok(Reply::OK)
}

/// Whether there was none.
fn create_if_missing(call: &mut Call, settings: CuckooSettings) -> Result<bool> {
    let is_missing = call.get::<CuckooValue>(1)?.is_none();
    if is_missing {
        let layout = call.choose_layout("cuckoo");
        let filter = CuckooValue::new(settings, layout, call.keys)?;
        call.set(1, filter);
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
    if !(2 * settings.bucket_size..=most_capacity(call)).contains(&settings.capacity) {
        return Err(CAPACITY_RANGE);
    } else if settings.expansion > 0 {
        settings.expansion = settings.expansion.next_power_of_two();
    }
    create_if_missing(call, settings)?.then_some(Reply::OK).ok_or(EXISTS)
}

/// Whether the item at this place was stored; `None` if the filter is full.
fn add(call: &mut Call, at: usize, only_new: bool) -> Result<Option<bool>> {
    let item = call.arguments[at];
    let is_late =
        call.spent > pace::allowance(call.arguments.len()) / 3 && !call.keys.is_replayed();
    let filter = call.subject::<CuckooValue>()?;
    let (looking, is_fixed) =
        (filter.pace() << u8::from(only_new), filter.settings().expansion == 0);
    let (stored, kicking) = if only_new && filter.contains(item) {
        (Some(false), 0)
    } else if filter.add_if_room(item) {
        (Some(true), 0)
    } else if is_fixed && is_late {
        // So many searches for room have been long that the filter is full. A replica would search.
        call.replay.skipped.push(at);
        return Ok(None);
    } else {
        let (is_stored, kicking) = filter.add_by_kicks(item);
        (is_stored.then_some(true), kicking)
    };
    let growth = (stored.is_none() && !is_fixed).then(|| (filter.layers(), filter.growth()));
    call.spent += looking + kicking;
    let Some((layers, bytes)) = growth else { return Ok(stored) };
    if layers >= MOST_GROWN_LAYERS && !call.keys.is_replayed() {
        return Err(error("Maximum expansions reached"));
    }
    call.keys.reserve(bytes)?;
    call.subject::<CuckooValue>()?.add_growing(item).map(|()| Some(true))
}

fn add_one(call: &mut Call, only_new: bool) -> Result {
    create_if_missing(call, CuckooSettings::DEFAULT)?;
    add(call, 2, only_new)?.map(Reply::Bool).ok_or(error("Filter is full"))
}

fn insert(call: &mut Call, only_new: bool) -> Result {
    let (mut settings, mut at, mut creates) = (CuckooSettings::DEFAULT, 2, true);
    while at < call.arguments.len() && !call.is(at, "ITEMS") {
        if call.is(at, "NOCREATE") {
            creates = false;
        } else if call.is(at, "CAPACITY") {
            at += 1;
            call.number::<i64>(at).ok_or(error("Bad capacity"))?;
            settings.capacity = call
                .within(at, 2 * settings.bucket_size..=most_capacity(call))
                .ok_or(CAPACITY_RANGE)?;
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
    let is_new = create_if_missing(call, settings)?;
    let passes = 1 + u64::from(only_new);
    if !is_new {
        let pace = readable(call).map_or(0, CuckooValue::pace);
        call.afford(call.arguments.len() - at - 1, passes * pace)?;
    }
    add_each(call, at + 1, |call, at| {
        call.keep_pace()?;
        Ok(match add(call, at, only_new)? {
            stored if only_new => Reply::Integer(stored.map_or(-1, i64::from)),
            Some(stored) => Reply::Bool(stored),
            None => Reply::ByProtocol(Box::new([Reply::Integer(-1), Reply::Bool(false)])),
        })
    })
}

fn facts(call: &Call) -> Result<[(&'static str, u64); 8]> {
    let filter = call.get::<CuckooValue>(1)?.ok_or(NOT_FOUND)?;
    let settings @ CuckooSettings { bucket_size, iterations, expansion, .. } = filter.settings();
    Ok([
        ("Size", filter.size() as u64),
        ("Number of buckets", settings.buckets()),
        ("Number of filters", filter.layers()),
        ("Number of items inserted", filter.items()),
        ("Number of items deleted", filter.deleted()),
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
        self.chunk.extend(bytes[skipped..].iter().take(chunks::MOST_BYTES - self.chunk.len()));
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// In bitsift's layout the chunks are the filter as it is stored, after a header with their length.
fn own_chunk(filter: &OwnCuckoo, cursor: u64) -> Result<Vec<u8>> {
    let mut window = Window { start: cursor.wrapping_sub(1), total: 0, chunk: Vec::new() };
    filter.write_to(&mut window).or(Err(error("ERR the filter cannot be dumped")))?;
    let header = Arriving { total: window.total, bytes: Vec::new() };
    Ok(if cursor == 0 { header.into_value().to_bytes() } else { window.chunk })
}

fn scan_dump(call: &mut Call) -> Result {
    let filter = call.get::<CuckooValue>(1)?.ok_or(NOT_FOUND)?;
    let cursor: u64 = call.number(2).ok_or(error("Invalid position"))?;
    let chunk = match (filter, cursor) {
        (_, 0) if filter.items() == 0 => Vec::new(),
        (CuckooValue::Own(filter), _) => own_chunk(filter, cursor)?,
        (CuckooValue::RedisBloom(filter), 0) => filter.dump_header(),
        (CuckooValue::RedisBloom(filter), _) => filter.chunk_at(cursor - 1).to_vec(),
    };
    let (cursor, bytes) = match (cursor, chunk.len() as u64) {
        (_, 0) => (0, Reply::Nil),
        (0, _) => (1, Reply::Bytes(chunk)),
        (_, length) => (cursor + length, Reply::Bytes(chunk)),
    };
    Ok(Reply::Array(vec![Reply::Count(cursor), bytes]))
}

fn load_header(call: &mut Call, chunk: &[u8]) -> Result {
    const INVALID: Error = error("Invalid header");
    if call.keys.get(1)?.is_some() {
        return Err(EXISTS);
    } else if Arriving::FORMAT.recognises(chunk) {
        let arriving = Arriving::from_bytes(chunk)?;
        call.keys.reserve(arriving.total)?;
        call.set(1, arriving);
    } else if chunk.len() == Header::BYTES {
        let header = Header::parse(chunk).or(Err(INVALID))?;
        call.keys.reserve(header.bytes().ok_or(INVALID)?)?;
        call.set(1, CuckooValue::RedisBloom(Cuckoo::blank(&header)?));
    } else {
        return Err(INVALID);
    }
    Ok(Reply::OK)
}

fn load_chunk(call: &mut Call) -> Result {
    let (cursor, chunk) =
        (call.within(2, 1u64..).ok_or(error("Invalid position"))?, call.arguments[3]);
    if cursor == 1 {
        return load_header(call, chunk);
    } else if let Some(Value::Cuckoo(CuckooValue::RedisBloom(filter))) = call.keys.get_mut(1)? {
        let offset = cursor.checked_sub(chunk.len() as u64 + 1).ok_or(NOT_LOADED)?;
        return filter.load_chunk(offset, chunk).map(|()| Reply::OK).ok_or(NOT_LOADED);
    }
    let Arriving { total, bytes } = call.subject()?;
    let (before, after) = (bytes.len(), (bytes.len() + chunk.len()) as u64);
    if cursor != after + 1 || after > *total || bytes.try_reserve(chunk.len()).is_err() {
        return Err(NOT_LOADED);
    }
    bytes.extend_from_slice(chunk);
    if after == *total {
        let filter = OwnCuckoo::from_bytes(bytes).inspect_err(|_| bytes.truncate(before))?;
        *call.keys.get_mut(1)?.ok_or(NOT_FOUND)? = CuckooValue::Own(filter).into_value();
    }
    Ok(Reply::OK)
}
