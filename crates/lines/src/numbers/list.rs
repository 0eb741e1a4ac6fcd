//! The items of one bucket in input order: those spilled, and then those in memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Mutex;

use bytemuck::Pod;

use crate::Result;
use crate::memory::Pages;
use crate::temporary::{Spool, Temporary};

const READ_ITEMS: usize = 16 << 10;

#[derive(Default)]
pub struct List<T> {
    /// Each stretch's input, offset and count.
    spilled: VecDeque<(usize, u64, usize)>,
    pages: Option<Pages<T>>,
    /// Each input that has items in the pages, and where they end.
    ends: Vec<(usize, usize)>,
}

impl<T: Pod> List<T> {
    /// Of the items in memory.
    pub fn len(&self) -> usize {
        self.ends.last().map_or(0, |&(_, end)| end)
    }

    pub fn items(&self) -> &[T] {
        self.pages.as_ref().map_or(&[], |pages| &pages[..self.len()])
    }

    pub fn capacity(&self) -> usize {
        self.pages.as_ref().map_or(0, |pages| pages.len())
    }

    pub fn has_spilled(&self) -> bool {
        !self.spilled.is_empty()
    }

    pub fn spilled_len(&self) -> usize {
        self.spilled.iter().map(|&(.., count)| count).sum()
    }

    /// The input of the last item in memory.
    pub fn last_input(&self) -> usize {
        self.ends.last().map_or(0, |&(input, _)| input)
    }

    pub fn move_to(&mut self, mut pages: Pages<T>) {
        pages[..self.len()].copy_from_slice(self.items());
        self.pages = Some(pages);
    }

    /// Drops the items in memory, and their pages.
    pub fn release(&mut self) {
        (self.pages, self.ends) = (None, Vec::new());
    }

    /// Appends as many of `items` as there is room for, and returns the others.
    pub fn push<'a>(&mut self, input: usize, items: &'a [T]) -> &'a [T] {
        let start = self.len();
        let (taken, rest) = items.split_at(items.len().min(self.capacity() - start));
        if let Some(pages) = self.pages.as_mut().filter(|_| !taken.is_empty()) {
            pages[start..][..taken.len()].copy_from_slice(taken);
            self.ends.pop_if(|&mut (last, _)| last == input);
            self.ends.push((input, start + taken.len()));
        }
        rest
    }

    /// Lets `keep` move some of each input's items in memory to their front, and say how many.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &mut [T]) -> usize) {
        let Some(pages) = &mut self.pages else { return };
        let (mut start, mut length) = (0, 0);
        self.ends.retain_mut(|(input, end)| {
            let kept = keep(*input, &mut pages[start..*end]);
            if start != length {
                pages.copy_within(start..start + kept, length);
            }
            length += kept;
            start = std::mem::replace(end, length);
            kept > 0
        });
    }

    /// The items in memory, by input.
    pub fn stretches(&self) -> impl Iterator<Item = (usize, &[T])> {
        self.ends.iter().scan(0, |start, &(input, end)| {
            Some((input, &self.items()[std::mem::replace(start, end)..end]))
        })
    }

    /// Empties the pages into `file`.
    pub fn spill(&mut self, file: &SpillWriter) -> Result<()> {
        let write = |(input, items): (usize, &[T])| {
            Ok((input, file.append(bytemuck::cast_slice(items))?, items.len()))
        };
        let written: Vec<_> = self.stretches().map(write).collect::<Result<_>>()?;
        self.spilled.extend(written);
        self.ends.clear();
        Ok(())
    }

    /// Moves what has spilled to a list of its own.
    pub fn take_spilled(&mut self) -> List<T> {
        List { spilled: std::mem::take(&mut self.spilled), pages: None, ends: Vec::new() }
    }

    /// Shows `visit` all items, some at a time, with their input.
    pub fn read(
        &self,
        file: &SpillReader,
        mut visit: impl FnMut(usize, &[T]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        for &(input, offset, count) in &self.spilled {
            for done in (0..count).step_by(READ_ITEMS) {
                buffer.resize(READ_ITEMS.min(count - done), T::zeroed());
                file.read(offset + (size_of::<T>() * done) as u64, &mut buffer)?;
                visit(input, &buffer)?;
            }
        }
        self.stretches().try_for_each(|(input, items)| visit(input, items))
    }

    /// Replaces the items in memory by the first stretch that they once spilled, if one is left.
    pub fn load_next(&mut self, file: &SpillReader) -> Result<bool> {
        let (Some((input, offset, count)), Some(pages)) =
            (self.spilled.pop_front(), &mut self.pages)
        else {
            return Ok(false);
        };
        file.read(offset, &mut pages[..count])?;
        self.ends = vec![(input, count)];
        Ok(true)
    }
}

/// The file that all lists spill to. It is made when it is first needed.
pub struct SpillWriter<'a> {
    temporary: &'a Temporary,
    spool: Mutex<Option<Spool<'a>>>,
}

impl<'a> SpillWriter<'a> {
    pub fn new(temporary: &'a Temporary) -> Self {
        SpillWriter { temporary, spool: Mutex::new(None) }
    }

    fn append(&self, bytes: &[u8]) -> Result<u64> {
        match &mut *self.spool.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            Some(spool) => spool.append(bytes),
            none => none.insert(self.temporary.create()?).append(bytes),
        }
    }

    pub fn finish(self) -> Result<SpillReader<'a>> {
        let spool = self.spool.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
        let file = Mutex::new(spool.map(Spool::finish).transpose()?);
        Ok(SpillReader { temporary: self.temporary, file })
    }
}

pub struct SpillReader<'a> {
    temporary: &'a Temporary,
    file: Mutex<Option<File>>,
}

impl SpillReader<'_> {
    fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let file = file.as_mut().expect("a list has spilled");
        self.temporary.check(file.seek(SeekFrom::Start(offset)))?;
        self.temporary.check(file.read_exact(bytemuck::cast_slice_mut(items)))
    }
}
