//! `R.*`, `R64.*` and `RB.*`: the commands on one bitmap.

use bitsift_bitmap::{ContainerKind, Roaring};

use super::Access::{Compact, Delete, Exchange, Insert, Overwrite, Read};
use super::bitmap_algebra::{self, Operation};
use super::{Command, Keys, MANY, command};
use crate::call::Call;
use crate::reply::{SYNTAX, WRONG_TYPE, error};
use crate::values::Bitmap;
use crate::{Error, Reply, Result, Value};

/// More would hold the server up for over a second or so.
const MOST_LISTED: u64 = 10_000_000;
const LONGEST_BIT_TEXT: u64 = 128 << 20;
const LONGEST_RANGE: u64 = 1 << 36;
pub const MISSING: Error = error("Roaring: key does not exist");

pub fn commands<B: Bitmap>(prefix: &str) -> Vec<Command> {
    let own = [
        command("setbit", Exchange, 3..=3, set_bit::<B>),
        command("getbit", Read, 2..=2, get_bit::<B>),
        command("getbits", Read, 2..=MANY, |call| {
            let (members, set) =
                (members::<B>(call, call.arguments.len(), "offset")?, call.get::<B>(1)?);
            Ok(Reply::Counts(
                members.iter().map(|&it| set.is_some_and(|set| set.has(it)).into()).collect(),
            ))
        }),
        command("clearbits", Delete, 2..=MANY, clear_bits::<B>),
        command("setintarray", Overwrite, 2..=MANY, |call| {
            let members = members::<B>(call, call.arguments.len(), "value")?;
            replace::<B>(call, &members)
        }),
        command("appendintarray", Insert, 2..=MANY, |call| {
            let members = members::<B>(call, call.arguments.len(), "value")?;
            call.update(|set: &mut B| set.put_all(&members, true)).map(|()| Reply::OK)
        }),
        command("deleteintarray", Delete, 2..=MANY, |call| {
            let members = members::<B>(call, call.arguments.len(), "value")?;
            call.get_mut::<B>(1)?.into_iter().for_each(|set| set.put_all(&members, false));
            Ok(Reply::OK)
        }),
        command("getintarray", Read, 1..=1, |call| list::<B>(call, 0, u64::MAX)),
        command("rangeintarray", Read, 3..=3, |call| {
            list::<B>(call, member::<B>(call, 2, "start")?, member::<B>(call, 3, "end")?)
        }),
        command("setrange", Insert, 3..=3, set_range::<B>),
        command("setfull", Insert, 1..=1, |call| {
            if call.get::<B>(1)?.is_some() {
                return Err(error("Roaring: key already exist"));
            }
            reserve_range(call, B::HIGHEST)?;
            call.update(|set: &mut B| set.fill(0..=B::HIGHEST)).map(|()| Reply::OK)
        }),
        command("optimize", Compact, 1..=2, |call| {
            call.get_mut(1)?.map(B::shrink).map(|()| Reply::OK).ok_or(MISSING)
        }),
        command("setbitarray", Overwrite, 2..=2, set_bit_text::<B>),
        command("getbitarray", Read, 1..=1, get_bit_text::<B>),
        command("bitcount", Read, 1..=1, count::<B>),
        command("bitpos", Read, 2..=2, position::<B>),
        command("min", Read, 1..=1, |call| {
            Ok(or_minus_one(call.get::<B>(1)?.and_then(|set| set.nth(0))))
        }),
        command("max", Read, 1..=1, |call| Ok(or_minus_one(call.get(1)?.and_then(B::last)))),
        command("clear", Delete, 1..=1, |call| {
            Ok(call
                .get_mut::<B>(1)?
                .map_or(Reply::Nil, |set| Reply::Count(std::mem::take(set).count())))
        }),
    ];
    let stat = (B::BITS == 32).then(|| command("stat", Read, 1..=2, stat));
    let all = own.into_iter().chain(stat).chain(bitmap_algebra::commands::<B>());
    all.map(|it| Command { name: format!("{prefix}.{}", it.name), ..it }).collect()
}

pub fn short_forms() -> Vec<Command> {
    let combining = |name, run| command(name, Overwrite, 2..=MANY, run).with_keys(Keys::All);
    vec![
        command("rb.setbit", Exchange, 3..=3, set_bit::<Roaring>),
        command("rb.getbit", Read, 2..=2, get_bit::<Roaring>),
        command("rb.bitcount", Read, 1..=1, count::<Roaring>),
        combining("rb.and", |call| bitmap_algebra::store::<Roaring>(call, Operation::And, 1)),
        combining("rb.or", |call| bitmap_algebra::store::<Roaring>(call, Operation::Or, 1)),
        combining("rb.xor", |call| bitmap_algebra::store::<Roaring>(call, Operation::Xor, 1)),
    ]
}

pub fn member<B: Bitmap>(call: &Call, at: usize, name: &str) -> Result<u64> {
    call.within(at, ..=B::HIGHEST).ok_or_else(|| {
        format!("ERR invalid {name}: must be an unsigned {} bit integer", B::BITS).into()
    })
}

/// The arguments after the key, up to `end`.
fn members<B: Bitmap>(call: &Call, end: usize, name: &str) -> Result<Vec<u64>> {
    (2..end).map(|at| member::<B>(call, at, name)).collect()
}

fn bit(call: &Call, at: usize, name: &str) -> Result<bool> {
    match call.arguments[at] {
        [digit @ (b'0' | b'1')] => Ok(*digit == b'1'),
        _ => Err(format!("ERR invalid {name}: must be either 0 or 1").into()),
    }
}

fn or_minus_one(member: Option<u64>) -> Reply {
    member.map_or(Reply::Integer(-1), Reply::Count)
}

/// Before so many numbers in a row are set or flipped.
pub fn reserve_range(call: &Call, length: u64) -> Result<()> {
    if length > LONGEST_RANGE {
        return Err(error("ERR a range that is set or flipped has at most 2^36 numbers"));
    }
    call.keys.reserve((length >> 16) * 48)
}

fn set_bit<B: Bitmap>(call: &mut Call) -> Result {
    let (member, is_set) = (member::<B>(call, 2, "offset")?, bit(call, 3, "value")?);
    call.update(|set: &mut B| Reply::Count((set.put(member, is_set) != is_set).into()))
}

fn get_bit<B: Bitmap>(call: &mut Call) -> Result {
    let member = member::<B>(call, 2, "offset")?;
    Ok(Reply::Count(call.get::<B>(1)?.is_some_and(|set| set.has(member)).into()))
}

fn count<B: Bitmap>(call: &mut Call) -> Result {
    Ok(Reply::Count(call.get(1)?.map_or(0, B::count)))
}

fn clear_bits<B: Bitmap>(call: &mut Call) -> Result {
    let counts = call.is(call.arguments.len() - 1, "COUNT");
    let mut members = members::<B>(call, call.arguments.len() - usize::from(counts), "offset")?;
    let Some(set) = call.get_mut::<B>(1)? else { return Ok(Reply::Nil) };
    members.sort_unstable();
    members.dedup();
    members.retain(|&member| set.has(member));
    set.put_all(&members, false);
    Ok(if counts { Reply::Count(members.len() as u64) } else { Reply::OK })
}

fn replace<B: Bitmap>(call: &mut Call, members: &[u64]) -> Result {
    call.update(|set: &mut B| {
        *set = B::default();
        set.put_all(members, true);
        Reply::OK
    })
}

/// By rank, with both ends.
fn list<B: Bitmap>(call: &Call, first: u64, last: u64) -> Result {
    let Some((set, start)) = call
        .get::<B>(1)?
        .and_then(|set| set.nth(first).filter(|_| first <= last).map(|start| (set, start)))
    else {
        return Ok(Reply::Counts(Vec::new()));
    };
    match last.min(set.count() - 1) - first + 1 {
        length @ ..=MOST_LISTED => {
            Ok(Reply::Counts(set.members_from(start).take(length as usize).collect()))
        }
        _ => Err(error("ERR a reply lists at most 10000000 members; page with RANGEINTARRAY")),
    }
}

fn set_range<B: Bitmap>(call: &mut Call) -> Result {
    let (start, end) = (member::<B>(call, 2, "start")?, member::<B>(call, 3, "end")?);
    reserve_range(
        call,
        end.checked_sub(start).ok_or(error("ERR invalid end: must be at least the start"))?,
    )?;
    call.update(|set: &mut B| {
        if start < end {
            set.fill(start..=end - 1);
        }
        Reply::OK
    })
}

fn set_bit_text<B: Bitmap>(call: &mut Call) -> Result {
    let text = call.arguments[2];
    if text.len() as u64 > LONGEST_BIT_TEXT || text.iter().any(|digit| !b"01".contains(digit)) {
        return Err(error("ERR invalid value: must be up to 128 MiB of 0s and 1s"));
    }
    call.update(|set: &mut B| {
        *set = B::default();
        (0..)
            .zip(text)
            .filter(|(_, digit)| **digit == b'1')
            .for_each(|(member, _)| _ = set.put(member, true));
        Reply::OK
    })
}

fn get_bit_text<B: Bitmap>(call: &mut Call) -> Result {
    let Some((set, last)) = call.get::<B>(1)?.and_then(|set| Some((set, set.last()?))) else {
        return Ok(Reply::Bytes(Vec::new()));
    };
    if last >= LONGEST_BIT_TEXT {
        return Err(error("ERR the text would be over 128 MiB long; page with RANGEINTARRAY"));
    }
    let mut text = vec![b'0'; last as usize + 1];
    set.members_from(0).for_each(|member| text[member as usize] = b'1');
    Ok(Reply::Bytes(text))
}

fn position<B: Bitmap>(call: &mut Call) -> Result {
    let (is_set, empty) = (bit(call, 2, "bit")?, B::default());
    let set = call.get::<B>(1)?.unwrap_or(&empty);
    if is_set {
        return Ok(or_minus_one(set.nth(0)));
    }
    // Before the first gap, each member equals its rank.
    let (mut low, mut high) = (0, set.count());
    while low < high {
        let middle = low.midpoint(high);
        if set.nth(middle) == Some(middle) { low = middle + 1 } else { high = middle }
    }
    Ok(or_minus_one(Some(low).filter(|&gap| gap <= B::HIGHEST)))
}

fn stat(call: &mut Call) -> Result {
    fn facts<B: Bitmap>(set: &B, kind: &str) -> Vec<(&'static str, String)> {
        let containers = |wanted| set.kinds().filter(|&kind| kind == wanted).count() as u64;
        let numbers = [
            ("cardinality", set.count()),
            ("number_of_containers", set.kinds().count() as u64),
            ("max_value", set.last().unwrap_or(0)),
            ("min_value", set.nth(0).unwrap_or(0)),
            ("number_of_array_containers", containers(ContainerKind::Array)),
            ("number_of_bitset_containers", containers(ContainerKind::Bitset)),
            ("number_of_run_containers", containers(ContainerKind::Runs)),
            ("serialized_bytes", set.portable_size() as u64),
        ];
        [("type", kind.into())]
            .into_iter()
            .chain(numbers.map(|(name, it)| (name, it.to_string())))
            .collect()
    }
    let facts = match call.keys.get(1)? {
        None => return Ok(Reply::Nil),
        Some(Value::Bitmap(set)) => facts(set, "bitmap"),
        Some(Value::Bitmap64(set)) => facts(set, "bitmap64"),
        Some(_) => return Err(WRONG_TYPE),
    };
    if call.arguments.len() == 2 {
        return Ok(Reply::text(
            facts
                .iter()
                .map(|(name, it)| format!("{}: {it}\n", name.replace('_', " ")))
                .collect::<String>(),
        ));
    }
    let pairs: Vec<String> = facts.iter().map(|(name, it)| format!(r#""{name}":"{it}""#)).collect();
    call.is(2, "JSON").then(|| Reply::text(format!("{{{}}}", pairs.join(",")))).ok_or(SYNTAX)
}
