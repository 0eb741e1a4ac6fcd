use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Mutex;

use super::bits::Bits;
use crate::Result;
use crate::memory::Pages;
use crate::plan::Tally;
use crate::temporary::{Spool, Temporary};

const PAGE: usize = 4096;
const READ_NUMBERS: usize = 16 << 10;

/// The numbers that share a top byte: as bits, or as those spilled and then those listed.
#[derive(Default)]
pub struct Bucket {
    dense: Option<Bits>,
    /// Each stretch's input, offset and count.
    spilled: Vec<(usize, u64, usize)>,
    list: Option<Pages<u32>>,
    /// Each input that has numbers in the list, and where they end.
    ends: Vec<(usize, usize)>,
}

impl Bucket {
    fn listed(&self) -> usize {
        self.ends.last().map_or(0, |&(_, end)| end)
    }

    pub fn is_dense(&self) -> bool {
        self.dense.is_some()
    }

    pub fn has_spilled(&self) -> bool {
        !self.spilled.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_dense() && !self.has_spilled() && self.listed() == 0
    }

    pub fn memory(&self) -> usize {
        self.dense.as_ref().map_or((4 * self.listed()).next_multiple_of(PAGE), Bits::memory)
    }

    /// Whether `more` numbers would make the list larger than `bytes`.
    pub fn would_overflow(&self, more: usize, bytes: usize) -> bool {
        !self.is_dense() && 4 * (self.listed() + more) > bytes
    }

    /// A new list has room for `capacity` numbers.
    pub fn take(&mut self, input: usize, numbers: &[u32], capacity: usize) -> Result<()> {
        let start = self.listed();
        let list = match (&mut self.dense, &mut self.list) {
            _ if numbers.is_empty() => return Ok(()),
            (Some(bits), _) => {
                bits.add(input, numbers);
                return Ok(());
            }
            (None, Some(list)) => list,
            (None, none) => none.insert(Pages::new(capacity)?),
        };
        list[start..][..numbers.len()].copy_from_slice(numbers);
        self.ends.pop_if(|&mut (last, _)| last == input);
        self.ends.push((input, start + numbers.len()));
        Ok(())
    }

    /// Shows `visit` the listed numbers of each input, and lets the list go.
    fn drain_list(&mut self, mut visit: impl FnMut(usize, &[u32]) -> Result<()>) -> Result<()> {
        let Some(list) = self.list.take() else { return Ok(()) };
        let mut start = 0;
        self.ends.drain(..).try_for_each(|(input, end)| {
            visit(input, &list[std::mem::replace(&mut start, end)..end])
        })
    }

    fn drain_list_into(&mut self, bits: &mut Bits) -> Result<()> {
        self.drain_list(|input, numbers| {
            bits.add(input, numbers);
            Ok(())
        })
    }

    pub fn make_dense(&mut self, tally: Tally) -> Result<()> {
        let mut bits = Bits::new(tally)?;
        self.drain_list_into(&mut bits)?;
        self.dense = Some(bits);
        Ok(())
    }

    pub fn spill(&mut self, spool: &mut Spool) -> Result<()> {
        let mut spilled = std::mem::take(&mut self.spilled);
        self.drain_list(|input, numbers| {
            spilled.push((input, spool.append(bytemuck::must_cast_slice(numbers))?, numbers.len()));
            Ok(())
        })?;
        self.spilled = spilled;
        Ok(())
    }

    /// All its numbers as bits; in `spare`, which is clear, unless they are bits already.
    pub fn into_bits(
        mut self,
        spare: Option<Bits>,
        tally: Tally,
        file: Option<&Mutex<File>>,
        temporary: &Temporary,
    ) -> Result<Bits> {
        let mut bits = self.dense.take().or(spare).map_or_else(|| Bits::new(tally), Ok)?;
        let mut buffer = Vec::new();
        for (&(input, offset, count), file) in self.spilled.iter().zip(file.into_iter().cycle()) {
            for done in (0..count).step_by(READ_NUMBERS) {
                buffer.resize(READ_NUMBERS.min(count - done), 0u32);
                let mut file = file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                temporary.check(file.seek(SeekFrom::Start(offset + 4 * done as u64)))?;
                temporary.check(file.read_exact(bytemuck::must_cast_slice_mut(&mut buffer)))?;
                drop(file);
                bits.add(input, &buffer);
            }
        }
        self.drain_list_into(&mut bits)?;
        Ok(bits)
    }
}
