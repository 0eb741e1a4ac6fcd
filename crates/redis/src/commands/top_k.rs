//! `TOPK.*`.

use super::Access::{Exchange, Insert, Read};
use super::{Command, MANY, command};
use crate::call::{Call, parse};
use crate::reply::error;
use crate::values::TopKValue;
use crate::{Error, Reply, Result};

/// Each row is a step for every item.
const MOST_DEPTH: u32 = 64;
const MOST_INCREMENT: u32 = 100_000;
/// The nanoseconds that a row takes to find an item, to add one, and to add many of one.
const FINDING: u64 = 8;
const ADDING: u64 = 60;
const INCREASING: u64 = 160;
const MISSING: Error = error("TopK: key does not exist");

pub fn commands() -> Vec<Command> {
    vec![
        command("topk.reserve", Insert, 2..=5, reserve),
        command("topk.add", Exchange, 2..=MANY, |call| {
            let (items, keeper) =
                (&call.arguments[2..], to_change(call, call.arguments.len() - 2, ADDING)?);
            Ok(Reply::Array(items.iter().map(|item| add(keeper, item, 1)).collect()))
        }),
        command("topk.incrby", Exchange, 3..=MANY, increment),
        command("topk.query", Read, 2..=MANY, |call| {
            let keeper = existing(call)?;
            Ok(Reply::bools(call.arguments[2..].iter().map(|item| keeper.is_listed(item))))
        }),
        command("topk.count", Read, 2..=MANY, |call| {
            let keeper = existing(call)?;
            call.afford(call.arguments.len() - 2, keeper.pace(FINDING))?;
            Ok(Reply::Counts(
                call.arguments[2..].iter().map(|item| keeper.estimate(item).into()).collect(),
            ))
        }),
        command("topk.list", Read, 1..=2, list),
        command("topk.info", Read, 1..=1, |call| {
            let ((k, width, depth, decay), count) =
                (existing(call)?.keeper.shape(), |it: u32| Reply::Count(it.into()));
            Ok(Reply::Map(vec![
                ("k", count(k)),
                ("width", count(width)),
                ("depth", count(depth)),
                ("decay", Reply::Double(decay)),
            ]))
        }),
    ]
}

fn existing<'a>(call: &'a Call) -> Result<&'a TopKValue> {
    call.get(1)?.ok_or(MISSING)
}

/// For a batch of so many `items`, which take `work` in each row.
fn to_change<'a>(call: &'a mut Call, items: usize, work: u64) -> Result<&'a mut TopKValue> {
    if items > 1 {
        call.afford(items, existing(call)?.pace(work))?;
    }
    call.get_mut(1)?.ok_or(MISSING)
}

fn reserve(call: &mut Call) -> Result {
    if ![3, 6].contains(&call.arguments.len()) {
        return Err(call.wrong_arity());
    } else if !matches!(call.keys.get(1), Ok(None)) {
        return Err(error("TopK: key already exists"));
    }
    let k = call.within(2, 1..).ok_or(error("TopK: invalid k"))?;
    let most_depth = if call.keys.is_replayed() { u32::MAX } else { MOST_DEPTH };
    let (width, depth, decay) = match call.arguments.len() {
        3 => (8, 7, 0.9),
        _ => (
            call.within(3, 1..).ok_or(error("TopK: invalid width"))?,
            call.within(4, 1..=most_depth).ok_or(error("TopK: invalid depth"))?,
            call.within(5, f64::MIN_POSITIVE..=1.0)
                .ok_or(error("TopK: invalid decay value. must be '<= 1' & '> 0'"))?,
        ),
    };
    let layout = call.choose_layout("topk");
    let top = TopKValue::new((k, width, depth, decay), layout, call.keys)?;
    call.set(1, top);
    Ok(Reply::OK)
}

fn add(keeper: &mut TopKValue, item: &[u8], count: u32) -> Reply {
    keeper.add(item, count).map_or(Reply::Nil, Reply::Bytes)
}

fn increment(call: &mut Call) -> Result {
    let (pairs, []) = call.arguments[2..].as_chunks::<2>() else { return Err(call.wrong_arity()) };
    let (keeper, mut replies) = (to_change(call, pairs.len(), INCREASING)?, Vec::new());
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
    Ok(Reply::Array(existing(call)?.leaders().into_iter().flat_map(entry).collect()))
}
