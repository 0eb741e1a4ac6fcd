//! `TOPK.*`.

use bitsift_sketch::HeavyKeeper;

use super::Access::{Exchange, Insert, Read};
use super::{Command, MANY, command};
use crate::call::{Call, parse};
use crate::reply::error;
use crate::{Error, Reply, Result};

/// With a decay near 1, each row takes a step for every occurrence.
const MOST_DEPTH: u32 = 64;
const MOST_INCREMENT: u32 = 100_000;
const MISSING: Error = error("TopK: key does not exist");

pub fn commands() -> Vec<Command> {
    vec![
        command("topk.reserve", Insert, 2..=5, reserve),
        command("topk.add", Exchange, 2..=MANY, |call| {
            let (items, keeper) = (&call.arguments[2..], call.get_mut(1)?.ok_or(MISSING)?);
            Ok(Reply::Array(items.iter().map(|item| add(keeper, item, 1)).collect()))
        }),
        command("topk.incrby", Exchange, 3..=MANY, increment),
        command("topk.query", Read, 2..=MANY, |call| {
            let keeper = existing(call)?;
            Ok(Reply::bools(call.arguments[2..].iter().map(|item| keeper.is_listed(item))))
        }),
        command("topk.count", Read, 2..=MANY, |call| {
            let keeper = existing(call)?;
            Ok(Reply::Counts(
                call.arguments[2..].iter().map(|item| keeper.estimate(item).into()).collect(),
            ))
        }),
        command("topk.list", Read, 1..=2, list),
        command("topk.info", Read, 1..=1, |call| {
            let ((k, width, depth, decay), count) =
                (existing(call)?.shape(), |it: u32| Reply::Count(it.into()));
            Ok(Reply::Map(vec![
                ("k", count(k)),
                ("width", count(width)),
                ("depth", count(depth)),
                ("decay", Reply::Double(decay)),
            ]))
        }),
    ]
}

fn existing<'a>(call: &'a Call) -> Result<&'a HeavyKeeper> {
    call.get(1)?.ok_or(MISSING)
}

fn reserve(call: &mut Call) -> Result {
    if ![3, 6].contains(&call.arguments.len()) {
        return Err(call.wrong_arity());
    } else if !matches!(call.keys.get(1), Ok(None)) {
        return Err(error("TopK: key already exists"));
    }
    let k = call.within(2, 1..).ok_or(error("TopK: invalid k"))?;
    let (width, depth, decay) = match call.arguments.len() {
        3 => (8, 7, 0.9),
        _ => (
            call.within(3, 1..).ok_or(error("TopK: invalid width"))?,
            call.within(4, 1..=MOST_DEPTH).ok_or(error("TopK: invalid depth"))?,
            call.within(5, f64::MIN_POSITIVE..=1.0)
                .ok_or(error("TopK: invalid decay value. must be '<= 1' & '> 0'"))?,
        ),
    };
    call.keys.reserve(8 * u64::from(width) * u64::from(depth))?;
    call.set(1, HeavyKeeper::new(k, width, depth, decay)?);
    Ok(Reply::OK)
}

fn add(keeper: &mut HeavyKeeper, item: &[u8], count: u32) -> Reply {
    keeper.add(item, count).map_or(Reply::Nil, |dropped| Reply::Bytes(dropped.into()))
}

fn increment(call: &mut Call) -> Result {
    let (pairs, []) = call.arguments[2..].as_chunks::<2>() else { return Err(call.wrong_arity()) };
    let (keeper, mut replies) = (call.get_mut(1)?.ok_or(MISSING)?, Vec::new());
    for [item, count] in pairs {
        let Some(count) = parse(count).filter(|&count| count <= MOST_INCREMENT) else {
            replies.push(Reply::Error(error("TopK: increment must be an integer greater or equal to 0 and smaller or equal to 100000")));
            break;
        };
        replies.push(add(keeper, item, count));
    }
    Ok(Reply::Array(replies))
}

fn list(call: &mut Call) -> Result {
    let has_counts = call.arguments.len() == 3;
    if has_counts && !call.is(2, "WITHCOUNT") {
        return Err(error("WITHCOUNT keyword expected"));
    }
    let entry = |(item, count): (&[u8], u32)| {
        [Reply::Bytes(item.to_vec()), Reply::Count(count.into())]
            .into_iter()
            .take(1 + usize::from(has_counts))
    };
    Ok(Reply::Array(existing(call)?.leaders().flat_map(entry).collect()))
}
