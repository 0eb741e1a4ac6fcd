//! `BF.*`.

use super::Access::{Insert, Read, Update};
use super::{Command, Keys, MANY, add_each, command, most_capacity};
use crate::call::Call;
use crate::reply::{BAD_DATA, EXISTS, NOT_FOUND, SYNTAX, error};
use crate::values::{BloomValue, Header, Kind};
use crate::{Reply, Result};

const MOST_EXPANSION: i64 = 32768;

pub fn commands() -> Vec<Command> {
    vec![
        command("bf.reserve", Insert, 3..=6, reserve),
        command("bf.add", Insert, 2..=2, |call| Ok(Reply::Bool(add(call, call.arguments[2])?.0))),
        command("bf.madd", Insert, 2..=MANY, |call| add_all(call, 2, Settings::DEFAULT)),
        command("bf.insert", Insert, 3..=MANY, insert),
        command("bf.exists", Read, 2..=2, |call| {
            Ok(Reply::Bool(readable(call).is_some_and(|it| it.contains(call.arguments[2]))))
        }),
        command("bf.mexists", Read, 2..=MANY, |call| {
            let items = &call.arguments[2..];
            call.afford(items.len(), readable(call).map_or(0, BloomValue::pace))?;
            Ok(Reply::bools(
                readable(call)
                    .map_or_else(|| vec![false; items.len()], |it| it.contains_each(items)),
            ))
        }),
        command("bf.card", Read, 1..=1, |call| {
            Ok(Reply::Count(call.get::<BloomValue>(1)?.map_or(0, |it| it.header().items())))
        }),
        command("bf.info", Read, 1..=2, info),
        command("bf.debug", Read, 1..=1, debug),
        command("bf.scandump", Read, 2..=2, scan_dump),
        command("bf.loadchunk", Update, 3..=3, load_chunk),
        command("bf.merge", Insert, 2..=MANY, merge).with_keys(Keys::All),
    ]
}

#[derive(Clone, Copy)]
struct Settings {
    error: f64,
    capacity: i64,
    /// 0 for no growth.
    expansion: i64,
}

impl Settings {
    const DEFAULT: Settings = Settings { error: 0.01, capacity: 100, expansion: 2 };

    fn create(self, call: &mut Call) -> Result<BloomValue> {
        let layout = call.choose_layout("bloom");
        BloomValue::new(
            self.capacity as u64,
            self.error.min(0.25),
            self.expansion as u32,
            layout,
            call.keys,
        )
    }
}

fn is_rate(error: f64) -> bool {
    error > 0.0 && error < 1.0
}

/// A key of another type has no items.
fn readable<'a>(call: &'a Call) -> Option<&'a BloomValue> {
    call.get(1).ok().flatten()
}

fn reserve(call: &mut Call) -> Result {
    let rate = call.number(2).ok_or(error("ERR bad error rate"))?;
    if !is_rate(rate) {
        return Err(error("ERR error rate must be in the range (0.000000, 1.000000)"));
    }
    let capacity = call.number(3).ok_or(error("ERR bad capacity"))?;
    if !(1..=most_capacity(call) as i64).contains(&capacity) {
        return Err(error("ERR capacity must be in the range [1, 1073741824]"));
    }
    let (mut at, mut expansion, mut is_fixed) = (4, None, false);
    while at < call.arguments.len() {
        if call.is(at, "NONSCALING") {
            is_fixed = true;
        } else if call.is(at, "EXPANSION") {
            at += 1;
            call.arguments.get(at).ok_or(error("ERR no expansion"))?;
            expansion = Some(call.number(at).ok_or(error("ERR bad expansion"))?);
        } else {
            return Err(SYNTAX);
        }
        at += 1;
    }
    let expansion = match expansion {
        Some(large) if !(0..=MOST_EXPANSION).contains(&large) => {
            Err(error("ERR expansion must be in the range [0, 32768]"))
        }
        Some(1..) if is_fixed => Err(error("Nonscaling filters cannot expand")),
        _ if is_fixed => Ok(0),
        given => Ok(given.unwrap_or(Settings::DEFAULT.expansion)),
    }?;
    if call.get::<BloomValue>(1)?.is_some() {
        return Err(EXISTS);
    }
    let filter = Settings { error: rate, capacity, expansion }.create(call)?;
    call.set(1, filter);
    Ok(Reply::OK)
}

/// Whether `item` was new, and the filter's pace if it has grown.
fn add(call: &mut Call, item: &[u8]) -> Result<(bool, Option<u64>)> {
    let Some(filter) = call.get_mut::<BloomValue>(1)? else {
        let mut filter = Settings::DEFAULT.create(call)?;
        filter.add(item)?;
        call.set(1, filter);
        return Ok((true, None));
    };
    let Some(bytes) = filter.growth_for(item)? else { return Ok((filter.add(item)?, None)) };
    call.keys.reserve(bytes)?;
    let filter = call.subject::<BloomValue>()?;
    Ok((filter.add_growing(item)?, Some(filter.pace())))
}

fn add_all(call: &mut Call, first: usize, settings: Settings) -> Result {
    let mut pace = match call.get::<BloomValue>(1)?.map(BloomValue::pace) {
        Some(pace) => call.afford(call.arguments.len() - first, pace).map(|()| pace)?,
        None => {
            let filter = settings.create(call)?;
            let pace = filter.pace();
            call.set(1, filter);
            pace
        }
    };
    add_each(call, first, |call, at| {
        call.keep_pace()?;
        call.spent += pace;
        let (is_new, later_pace) = add(call, call.arguments[at])?;
        pace = later_pace.unwrap_or(pace);
        Ok(Reply::Bool(is_new))
    })
}

fn insert(call: &mut Call) -> Result {
    let (mut settings, mut at, mut creates, mut is_fixed) = (Settings::DEFAULT, 2, true, false);
    while !call.is(at, "ITEMS") {
        let option = call.arguments.get(at).ok_or_else(|| call.wrong_arity())?.to_ascii_uppercase();
        at += 1;
        match &option[..] {
            b"NOCREATE" => creates = false,
            b"NONSCALING" => is_fixed = true,
            b"ERROR" => {
                settings.error =
                    call.number(at).filter(|&it| is_rate(it)).ok_or(error("Bad error rate"))?
            }
            b"CAPACITY" => {
                settings.capacity =
                    call.within(at, 1..=most_capacity(call) as i64).ok_or(error("Bad capacity"))?
            }
            b"EXPANSION" => {
                settings.expansion =
                    call.within(at, 0..=MOST_EXPANSION).ok_or(error("Bad expansion"))?
            }
            _ => return Err(error("Unknown argument received")),
        }
        at += usize::from(!option.starts_with(b"NO"));
    }
    if at + 1 == call.arguments.len() {
        return Err(call.wrong_arity());
    } else if !creates {
        call.get::<BloomValue>(1)?.ok_or(NOT_FOUND)?;
    }
    add_all(
        call,
        at + 1,
        Settings { expansion: if is_fixed { 0 } else { settings.expansion }, ..settings },
    )
}

fn info(call: &mut Call) -> Result {
    let filter = call.get::<BloomValue>(1)?.ok_or(NOT_FOUND)?;
    let header = filter.header();
    let facts = [
        ("CAPACITY", "Capacity", Reply::Count(header.layers.iter().map(|it| it.capacity).sum())),
        ("SIZE", "Size", Reply::Count(filter.size() as u64)),
        ("FILTERS", "Number of filters", Reply::Count(header.layers.len() as u64)),
        ("ITEMS", "Number of items inserted", Reply::Count(header.items())),
        (
            "EXPANSION",
            "Expansion rate",
            if header.expansion == 0 { Reply::Nil } else { Reply::Count(header.expansion.into()) },
        ),
    ];
    if call.arguments.len() == 2 {
        return Ok(Reply::Map(facts.map(|(_, name, value)| (name, value)).into()));
    }
    let (_, name, value) =
        facts.into_iter().find(|it| call.is(2, it.0)).ok_or(error("Invalid information value"))?;
    Ok(Reply::ByProtocol(Box::new([
        Reply::Array(vec![value.clone()]),
        Reply::Map(vec![(name, value)]),
    ])))
}

fn debug(call: &mut Call) -> Result {
    let header = call.get::<BloomValue>(1)?.ok_or(NOT_FOUND)?.header();
    let layers = header.layers.iter().map(|it| {
        let (bytes, bits) = (it.bytes, 8 * it.bytes);
        format!(
            "bytes:{bytes} bits:{bits} hashes:{} hashwidth:64 capacity:{} size:{} ratio:{}",
            it.probes, it.capacity, it.items, it.error
        )
    });
    Ok(Reply::Array(
        [format!("size:{}", header.items())].into_iter().chain(layers).map(Reply::text).collect(),
    ))
}

fn scan_dump(call: &mut Call) -> Result {
    let filter = call.get::<BloomValue>(1)?.ok_or(NOT_FOUND)?;
    let (cursor, bytes) =
        match call.number::<u64>(2).ok_or(error("Second argument must be numeric"))? {
            0 => (1, filter.header().to_bytes()),
            cursor => match filter.chunk_at(cursor - 1) {
                [] => (0, Vec::new()),
                chunk => (cursor + chunk.len() as u64, chunk.to_vec()),
            },
        };
    Ok(Reply::Array(vec![Reply::Count(cursor), Reply::Bytes(bytes)]))
}

fn load_chunk(call: &mut Call) -> Result {
    let (cursor, chunk) = (
        call.number::<u64>(2).ok_or(error("ERR Second argument must be numeric"))?,
        call.arguments[3],
    );
    match call.get_mut::<BloomValue>(1)? {
        Some(filter) => {
            filter.load_chunk(cursor.checked_sub(chunk.len() as u64 + 1).ok_or(BAD_DATA)?, chunk)?
        }
        None if cursor == 1 => {
            let (header, []) = Header::parse(chunk)? else { return Err(BAD_DATA) };
            call.keys.reserve(header.bytes())?;
            call.set(1, BloomValue::blank(&header)?);
        }
        None => return Err(NOT_FOUND),
    }
    Ok(Reply::OK)
}

/// `BF.MERGE dest src...`. What `dest` has already stays in it.
fn merge(call: &mut Call) -> Result {
    let sources =
        (2..call.arguments.len()).map(|key| call.get::<BloomValue>(key)?.ok_or(NOT_FOUND));
    let mut sources: Vec<_> = sources.collect::<Result<_>>()?;
    // An empty destination takes on the layout of its sources.
    let counts = |it: &&BloomValue| it.hashing() == sources[0].hashing() || it.header().items() > 0;
    if let Some(destination) = call.get(1)?.filter(counts) {
        sources.insert(0, destination);
    }
    call.afford_sources(sources.len(), || sources.iter().map(|it| it.size() as u64).sum())?;
    let union = BloomValue::union(&sources, call.keys)?;
    call.replace(1, union.into_value())?;
    Ok(Reply::OK)
}
