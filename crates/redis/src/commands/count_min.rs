//! `CMS.*`.

use super::Access::{Exchange, Insert, Read, Update};
use super::{Command, Keys, MANY, command};
use crate::call::{Call, parse};
use crate::reply::error;
use crate::values::{CountMinValue, Kind, MOST_COUNT};
use crate::{Error, Layout, Reply, Result};

/// Each row is a step for every item.
const MOST_DEPTH: u64 = 1024;
const MISSING: Error = error("CMS: key does not exist");

pub fn commands() -> Vec<Command> {
    vec![
        command("cms.initbydim", Insert, 3..=3, |call| {
            let width = call.within(2, 1..).ok_or(error("CMS: invalid width"))?;
            let layout = call.choose_layout("cms");
            create(call, width, call.within(3, 1..).unwrap_or(0), layout)
        }),
        command("cms.initbyprob", Insert, 3..=3, |call| {
            let rate = |at| call.number::<f64>(at).filter(|&it| it > 0.0 && it < 1.0);
            let overcount = rate(2).ok_or(error("CMS: invalid overestimation value"))?;
            let failure = rate(3).ok_or(error("CMS: invalid prob value"))?;
            let layout = call.choose_layout("cms");
            let depth = match layout {
                Layout::Bitsift => (-failure.log2()).ceil() as u64,
                // Its rounding can add a row where the probability is a power of two.
                Layout::RedisBloom => ((failure as f32).log10() / 0.5f32.log10()).ceil() as u64,
            };
            create(call, (2.0 / overcount).ceil() as u64, depth, layout)
        }),
        command("cms.incrby", Exchange, 3..=MANY, increment),
        command("cms.query", Read, 2..=MANY, |call| {
            let sketch = call.get::<CountMinValue>(1)?.ok_or(MISSING)?;
            call.afford(call.arguments.len() - 2, sketch.pace())?;
            Ok(Reply::Counts(
                call.arguments[2..].iter().map(|item| sketch.estimate(item)).collect(),
            ))
        }),
        command("cms.merge", Update, 3..=MANY, merge).with_keys(Keys::Counted),
        command("cms.info", Read, 1..=1, |call| {
            let sketch = call.get::<CountMinValue>(1)?.ok_or(MISSING)?;
            let (width, depth) = sketch.shape();
            let facts = [("width", width), ("depth", depth), ("count", sketch.total())];
            Ok(Reply::Map(facts.map(|(name, value)| (name, Reply::Count(value))).into()))
        }),
    ]
}

fn create(call: &mut Call, width: u64, depth: u64, layout: Layout) -> Result {
    if depth == 0 || depth > MOST_DEPTH && !call.keys.is_replayed() {
        return Err(error("CMS: invalid depth"));
    } else if !matches!(call.keys.get(1), Ok(None)) {
        return Err(error("CMS: key already exists"));
    }
    let sketch = call
        .keys
        .reserve(CountMinValue::bytes_for(width, depth, layout))
        .ok()
        .and_then(|()| CountMinValue::new(width, depth, layout).ok());
    call.set(1, sketch.ok_or(error("CMS: Insufficient memory to create the key"))?);
    Ok(Reply::OK)
}

fn increment(call: &mut Call) -> Result {
    let (pairs, []) = call.arguments[2..].as_chunks::<2>() else { return Err(call.wrong_arity()) };
    if pairs.len() > 1 {
        call.afford(pairs.len(), call.get(1)?.map_or(0, CountMinValue::pace))?;
    }
    let sketch = call.get_mut::<CountMinValue>(1)?.ok_or(MISSING)?;
    let count = |[_, count]: &[&[u8]; 2]| {
        let count: i64 = parse(count).ok_or(error("CMS: Cannot parse number"))?;
        u64::try_from(count).or(Err(error("CMS: Number cannot be negative")))
    };
    let counts = pairs.iter().map(count).collect::<Result<Vec<_>>>()?;
    let add = |([item, _], count): (&[&[u8]; 2], u64)| match sketch.add(item, count) {
        MOST_COUNT.. => Reply::Error(error("CMS: INCRBY overflow")),
        estimate => Reply::Count(estimate),
    };
    Ok(Reply::Array(pairs.iter().zip(counts).map(add).collect()))
}

fn merge(call: &mut Call) -> Result {
    let target = call.get::<CountMinValue>(1)?.ok_or(MISSING)?;
    let count = match call.number::<i64>(2).ok_or(error("CMS: invalid numkeys"))? {
        ..1 => return Err(error("CMS: Number of keys must be positive")),
        count => count as usize,
    };
    let (keys, given) = (Keys::Counted.others(call.arguments), call.arguments.len() - 3);
    let is_weighted = given != count && (3..call.arguments.len()).any(|at| call.is(at, "WEIGHTS"));
    if is_weighted && !(call.is(keys.end, "WEIGHTS") && given == 2 * keys.len() + 1) {
        return Err(error("CMS: wrong number of keys/weights"));
    } else if !is_weighted && given != count {
        return Err(error("CMS: wrong number of keys"));
    }
    let term = |key: usize| {
        let weight = if is_weighted {
            call.number(key + count + 1).ok_or(error("CMS: invalid weight value"))?
        } else {
            1
        };
        let source = call.get::<CountMinValue>(key)?.ok_or(MISSING)?;
        let is_alike = source.shape() == target.shape();
        is_alike.then_some((source, weight)).ok_or(error("CMS: width/depth is not equal"))
    };
    let terms = keys.map(term).collect::<Result<Vec<_>>>()?;
    call.afford_sources(terms.len(), || terms.iter().map(|(it, _)| it.size()).sum())?;
    call.keys.reserve(terms.iter().map(|(it, _)| it.size()).max().unwrap_or(0))?;
    let sum = CountMinValue::weighted_sum(&terms)?;
    call.replace(1, sum.into_value())?;
    Ok(Reply::OK)
}
