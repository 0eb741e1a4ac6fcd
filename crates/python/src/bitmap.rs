//! An exact set of unsigned integers.

use std::path::Path;

use bitsift_bitmap::Roaring64;
use bitsift_io::{BitmapFile, KeyKind};
use pyo3::prelude::*;

use crate::errors::{Result, failure};
use crate::keys::{Key, for_each_batch, for_each_batch_of, with_key};

#[pyclass(module = "bitsift._native")]
pub struct Bitmap {
    members: Roaring64,
    /// What a loaded file's members stand for.
    kind: KeyKind,
}

#[inline]
fn member(kind: KeyKind, key: Key) -> Option<u64> {
    match key {
        Key::Integer(number) => number.try_into().ok(),
        Key::Bytes(text) => {
            if kind == KeyKind::Addresses { kind } else { KeyKind::Integers }.member(text)
        }
    }
    .filter(|&member| kind != KeyKind::Addresses || member <= u32::MAX.into())
}

impl Bitmap {
    pub fn as_parameter(&self) -> bitsift_table::Parameter {
        bitsift_table::Parameter::bitmap(&self.members, self.kind)
    }
}

#[pymethods]
impl Bitmap {
    #[new]
    fn new() -> Bitmap {
        Bitmap { members: Roaring64::new(), kind: KeyKind::Either }
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Bitmap> {
        let file = BitmapFile::open(data, Path::new("the file"))?
            .ok_or_else(|| failure("this is no bitmap"))?;
        Ok(Bitmap { members: file.members.to_roaring(), kind: file.kind })
    }

    fn to_bytes(&self, portable: bool) -> Result<Vec<u8>> {
        let (mut members, mut bytes) = (self.members.clone(), Vec::new());
        members.optimize();
        let kind = if self.kind == KeyKind::Either && !members.is_empty() {
            KeyKind::Integers
        } else {
            self.kind
        };
        if portable {
            members.write_narrowest_to(&mut bytes)
        } else {
            BitmapFile::write(&members, kind, &mut bytes)
        }?;
        Ok(bytes)
    }

    fn update(&mut self, keys: &Bound<PyAny>, adds: bool) -> Result<()> {
        let kind = self.kind;
        let refusal = |key: Key| {
            key.with_bytes(|it| {
                failure(format!("{} is no unsigned 64-bit integer", bitsift_io::lines::excerpt(it)))
            })
        };
        // Each batch is a pass over the whole bitmap.
        for_each_batch_of(
            1 << 20,
            keys,
            |key| member(kind, key).ok_or_else(|| refusal(key)),
            |batch| {
                match (batch, adds) {
                    (&[only], true) => _ = self.members.insert(only),
                    (&[only], false) => _ = self.members.remove(only),
                    (_, true) => self.members.extend(batch),
                    (_, false) => self.members.remove_all(batch.iter().copied()),
                }
                Ok(())
            },
        )
    }

    fn has(&self, key: &Bound<PyAny>) -> Result<bool> {
        with_key(key, |key| Ok(member(self.kind, key).is_some_and(|it| self.members.contains(it))))
    }

    /// A byte for each key.
    fn contains(&self, keys: &Bound<PyAny>) -> Result<Vec<u8>> {
        let mut found = Vec::new();
        for_each_batch(
            keys,
            |key| Ok(member(self.kind, key)),
            |batch| {
                found.extend(
                    batch.iter().map(|it| u8::from(it.is_some_and(|it| self.members.contains(it)))),
                );
                Ok(())
            },
        )?;
        Ok(found)
    }

    fn count(&self) -> u64 {
        self.members.len()
    }

    fn select(&self, rank: u64) -> Option<u64> {
        self.members.select(rank)
    }

    fn rank(&self, member: u64) -> u64 {
        self.members.rank(member)
    }

    /// Up to `count` members from `first` on, as native 64-bit integers.
    fn page(&self, first: u64, count: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.members
            .range(first..)
            .take(count)
            .for_each(|member| bytes.extend(member.to_ne_bytes()));
        bytes
    }

    fn shared_with(&self, other: &Bitmap) -> u64 {
        self.members.intersection_len(&other.members)
    }

    fn combine(&self, py: Python, operator: char, other: &Bitmap) -> Result<Bitmap> {
        let kind = self
            .kind
            .joined(other.kind)
            .ok_or_else(|| failure("integers and addresses do not mix"))?;
        let (a, b) = (&self.members, &other.members);
        let members = py.detach(|| match operator {
            '&' => a & b,
            '|' => a | b,
            '^' => a ^ b,
            _ => a - b,
        });
        Ok(Bitmap { members, kind })
    }
}
