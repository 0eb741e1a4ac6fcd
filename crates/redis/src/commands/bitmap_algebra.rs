//! The commands on several bitmaps.

use std::collections::HashMap;
use std::ops::Range;

use bitsift_bitmap::ContainerKind;

use super::Access::{Overwrite, Read};
use super::bitmap::{MISSING, member, reserve_range};
use super::{Command, Keys, MANY, command};
use crate::call::Call;
use crate::reply::{SYNTAX, error};
use crate::values::Bitmap;
use crate::{Reply, Result};

/// The most that one container takes.
const CONTAINER_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy)]
pub enum Operation {
    And,
    Or,
    Xor,
    /// In the first and no other.
    Diff,
    /// In another and not the first.
    Diff1,
    /// In the first and another.
    AndOr,
    /// In exactly one.
    One,
}

pub fn commands<B: Bitmap>() -> [Command; 4] {
    [
        command("bitop", Overwrite, 3..=MANY, bit_operation::<B>)
            .with_keys(Keys::AfterOperation(sources)),
        command("diff", Overwrite, 3..=3, |call| {
            both::<B>(call, 2)?;
            store::<B>(call, Operation::Diff, 1).map(|_| Reply::OK)
        })
        .with_keys(Keys::All),
        command("contains", Read, 2..=3, contains::<B>).with_keys(Keys::First(2)),
        command("jaccard", Read, 2..=2, |call| {
            let (first, second) = both::<B>(call, 1)?;
            let shared = first.shared_with(second);
            Ok(match first.count() + second.count() - shared {
                0 => Reply::Double(-1.0),
                all => Reply::Double(shared as f64 / all as f64),
            })
        })
        .with_keys(Keys::All),
    ]
}

/// Of `BITOP operation dest src...`.
fn sources(arguments: &[&[u8]]) -> Range<usize> {
    let is_not = arguments.get(1).is_some_and(|name| name.eq_ignore_ascii_case(b"NOT"));
    3..if is_not { 4 } else { MANY }
}

fn both<'a, B: Bitmap>(call: &'a Call, first: usize) -> Result<(&'a B, &'a B)> {
    Ok((call.get(first)?.ok_or(MISSING)?, call.get(first + 1)?.ok_or(MISSING)?))
}

fn contains<B: Bitmap>(call: &mut Call) -> Result {
    let (outer, inner) = both::<B>(call, 1)?;
    let (shared, outer, inner) = (outer.shared_with(inner), outer.count(), inner.count());
    let holds = match call.arguments.get(3).map(|mode| mode.to_ascii_uppercase()).as_deref() {
        None => shared > 0,
        Some(b"ALL") => shared == inner,
        Some(b"ALL_STRICT") => shared == inner && inner < outer,
        Some(b"EQ") => shared == inner && inner == outer,
        _ => return Err(error("ERR invalid mode: must be ALL, ALL_STRICT or EQ")),
    };
    Ok(Reply::Count(holds.into()))
}

fn bit_operation<B: Bitmap>(call: &mut Call) -> Result {
    use Operation::*;
    let named = [
        ("AND", And),
        ("OR", Or),
        ("XOR", Xor),
        ("DIFF", Diff),
        ("DIFF1", Diff1),
        ("ANDOR", AndOr),
        ("ONE", One),
    ];
    match (named.into_iter().find(|(name, _)| call.is(1, name)), call.arguments.len()) {
        (Some((_, operation)), 5..) => store::<B>(call, operation, 2),
        (None, ..=5) if call.is(1, "NOT") => invert::<B>(call),
        (None, _) if !call.is(1, "NOT") => Err(SYNTAX),
        _ => Err(call.wrong_arity()),
    }
}

/// `BITOP NOT dest src [last]` flips up to `last`, or to the highest member if that is higher.
fn invert<B: Bitmap>(call: &mut Call) -> Result {
    let (given, empty) = (
        (call.arguments.len() == 5).then(|| member::<B>(call, 4, "last")).transpose()?,
        B::default(),
    );
    let source = call.get::<B>(3)?.unwrap_or(&empty);
    let last = given.max(source.last());
    reserve_range(call, last.unwrap_or(0))?;
    call.keys.reserve(CONTAINER_BYTES * source.kinds().count() as u64)?;
    let mut result = source.clone();
    last.into_iter().for_each(|last| result.invert(0..=last));
    replace(call, 2, result)
}

/// Stores at `target` the result for the keys after it. One that is missing is empty.
pub fn store<B: Bitmap>(call: &mut Call, operation: Operation, target: usize) -> Result {
    let empty = B::default();
    let sets = (target + 1..call.arguments.len()).map(|key| Ok(call.get(key)?.unwrap_or(&empty)));
    let sets = sets.collect::<Result<Vec<&B>>>()?;
    call.afford_sources(sets.len(), || {
        // Measuring takes time too, so a set that is named again is not measured again.
        let mut sizes = HashMap::new();
        let size =
            |&set: &&B| *sizes.entry(std::ptr::from_ref(set)).or_insert_with(|| set.memory());
        let pace = if let Operation::One = operation { 8 } else { 2 };
        pace * sets.iter().map(size).sum::<usize>() as u64
    })?;
    call.keys.reserve(likely_bytes(&sets))?;
    let (first, others) = (sets[0], || B::union(&sets[1..]));
    let result = match operation {
        Operation::And => B::intersection(&sets),
        Operation::Or => B::union(&sets),
        Operation::Xor => B::symmetric_difference(&sets),
        Operation::Diff => B::difference(&sets),
        Operation::Diff1 => B::difference(&[&others(), first]),
        Operation::AndOr => B::intersection(&[first, &others()]),
        Operation::One => {
            let (seen, repeated) = seen_and_repeated(&sets);
            B::difference(&[&seen, &repeated])
        }
    };
    replace(call, target, result)
}

/// The members of at least one of `sets`, and of at least two. By halves, so that each is copied seldom.
fn seen_and_repeated<B: Bitmap>(sets: &[&B]) -> (B, B) {
    if sets.len() < 2 {
        return (B::union(sets), B::default());
    }
    let (first, second) = sets.split_at(sets.len() / 2);
    let (first, second) = (seen_and_repeated(first), seen_and_repeated(second));
    let in_both = B::intersection(&[&first.0, &second.0]);
    (B::union(&[&first.0, &second.0]), B::union(&[&first.1, &second.1, &in_both]))
}

/// A run that meets another kind of container can become a whole bitset. Otherwise a result is about as
/// large as its largest source, or smaller than all together.
fn likely_bytes<B: Bitmap>(sets: &[&B]) -> u64 {
    let are_runs =
        || sets.iter().flat_map(|set| set.kinds()).map(|kind| kind == ContainerKind::Runs);
    let runs = are_runs().filter(|&is_runs| is_runs).count();
    let meeting = runs.min(are_runs().count() - runs);
    sets.iter().map(|set| set.memory()).max().unwrap_or(0) as u64 + CONTAINER_BYTES * meeting as u64
}

fn replace<B: Bitmap>(call: &mut Call, target: usize, result: B) -> Result {
    call.get::<B>(target)?;
    let count = result.count();
    call.keys.overwrite(target, result.into_value());
    Ok(Reply::Count(count))
}
