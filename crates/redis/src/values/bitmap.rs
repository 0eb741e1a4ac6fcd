//! Bitmaps of 32 and of 64 bits behind one interface, so that each command is written once.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use bitsift_bitmap::{ContainerKind, Roaring, Roaring64};
use bitsift_envelope::Format;
use bitsift_io::BitmapFile;

use super::{Kind, footprint};
use crate::reply::{BAD_DATA, error};
use crate::{Result, Value};

/// Members are at most [`HIGHEST`](Self::HIGHEST).
pub trait Bitmap: Kind + Default + Clone + PartialEq {
    const BITS: u32;
    const HIGHEST: u64 = u64::MAX >> (64 - Self::BITS);
    /// The payload is the portable format.
    const FORMAT: Format;

    fn has(&self, member: u64) -> bool;
    /// Whether that changed it.
    fn put(&mut self, member: u64, is_member: bool) -> bool;
    fn put_all(&mut self, members: &[u64], are_members: bool);
    fn fill(&mut self, range: RangeInclusive<u64>);
    fn invert(&mut self, range: RangeInclusive<u64>);
    fn shrink(&mut self);
    fn count(&self) -> u64;
    fn nth(&self, rank: u64) -> Option<u64>;
    fn last(&self) -> Option<u64>;
    fn members_from(&self, first: u64) -> impl Iterator<Item = u64>;
    fn shared_with(&self, other: &Self) -> u64;
    fn union(sets: &[&Self]) -> Self;
    fn intersection(sets: &[&Self]) -> Self;
    fn symmetric_difference(sets: &[&Self]) -> Self;
    fn difference(sets: &[&Self]) -> Self;
    fn kinds(&self) -> impl Iterator<Item = ContainerKind>;
    fn portable_size(&self) -> usize;
    fn write_sealed(&self, output: &mut dyn Write) -> io::Result<()>;
    fn memory(&self) -> usize;

    fn shrunk(&self) -> Self {
        let mut copy = self.clone();
        copy.shrink();
        copy
    }
}

macro_rules! bitmap {
    ($set:ty, $member:ty, $tag:literal, |$it:ident| $kinds:expr) => {
        impl Bitmap for $set {
            const BITS: u32 = <$member>::BITS;
            const FORMAT: Format = Format { name: "Redis bitmap", tag: *$tag, version: 1 };

            fn has(&self, member: u64) -> bool {
                self.contains(member as $member)
            }
            fn put(&mut self, member: u64, is_member: bool) -> bool {
                if is_member {
                    self.insert(member as $member)
                } else {
                    self.remove(member as $member)
                }
            }
            fn put_all(&mut self, members: &[u64], are_members: bool) {
                let members = members.iter().map(|&member| member as $member);
                if are_members { self.extend(members) } else { self.remove_all(members) }
            }
            fn fill(&mut self, range: RangeInclusive<u64>) {
                self.insert_range(*range.start() as $member..=*range.end() as $member)
            }
            fn invert(&mut self, range: RangeInclusive<u64>) {
                self.flip(*range.start() as $member..=*range.end() as $member)
            }
            fn shrink(&mut self) {
                self.optimize()
            }
            fn count(&self) -> u64 {
                self.len()
            }
            fn nth(&self, rank: u64) -> Option<u64> {
                self.select(rank).map(u64::from)
            }
            fn last(&self) -> Option<u64> {
                self.max().map(u64::from)
            }
            fn members_from(&self, first: u64) -> impl Iterator<Item = u64> {
                self.range(first as $member..).map(u64::from)
            }
            fn shared_with(&self, other: &Self) -> u64 {
                self.intersection_len(other)
            }
            fn union(sets: &[&Self]) -> Self {
                Self::union_of(sets.iter().copied())
            }
            fn intersection(sets: &[&Self]) -> Self {
                Self::intersection_of(sets.iter().copied())
            }
            fn symmetric_difference(sets: &[&Self]) -> Self {
                Self::symmetric_difference_of(sets.iter().copied())
            }
            fn difference(sets: &[&Self]) -> Self {
                Self::difference_of(sets.iter().copied())
            }
            fn kinds(&self) -> impl Iterator<Item = ContainerKind> {
                let $it = self;
                $kinds
            }
            fn portable_size(&self) -> usize {
                self.serialized_size()
            }
            fn write_sealed(&self, output: &mut dyn Write) -> io::Result<()> {
                Self::FORMAT.seal_to(output, |output| self.write_to(output))
            }
            fn memory(&self) -> usize {
                self.allocations().map(footprint::of_layout).sum()
            }
        }
    };
}

bitmap!(Roaring, u32, b"RB32", |set| set.containers().map(|(_, container)| container.kind()));
bitmap!(Roaring64, u64, b"RB64", |set| set.container_kinds());

/// A stored value, or a bitmap's file. That is of 32 bits if its members fit and its format may be.
pub fn from_bytes(bytes: &[u8]) -> Result<Value> {
    if Roaring::FORMAT.recognises(bytes) {
        return Roaring::from_bytes(Roaring::FORMAT.open(bytes)?)
            .map(Value::Bitmap)
            .or(Err(BAD_DATA));
    } else if Roaring64::FORMAT.recognises(bytes) {
        return Roaring64::from_bytes(Roaring64::FORMAT.open(bytes)?)
            .map(Value::Bitmap64)
            .or(Err(BAD_DATA));
    }
    let unknown = error(
        "ERR this is no bitmap, bloom, scalable, cuckoo, count-min or words that bitsift has built",
    );
    let file = match BitmapFile::open(bytes, Path::new("the value")) {
        Err(cause) if !cause.to_string().contains("is not a bitsift") => {
            return Err(format!("ERR {cause}").into());
        }
        opened => opened.ok().flatten().ok_or(unknown)?,
    };
    Ok(match (file.format, file.members.to_roaring()) {
        (bitsift_io::BitmapFormat::Roaring64, members) => Value::Bitmap64(members),
        (_, members) => Roaring::try_from(members).map_or_else(Value::Bitmap64, Value::Bitmap),
    })
}
