use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result};

/// Zeroed memory straight from the system. Unlike the allocator's it is surely given back when
/// dropped, which is what makes a budget of resident memory hold.
pub struct Pages<T> {
    map: MmapMut,
    items: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    /// Resident only as far as it is written to.
    pub fn new(count: usize) -> Result<Self> {
        let map = MmapMut::map_anon(count * size_of::<T>()).map_err(Error::Memory)?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Ok(Pages { map, items: PhantomData })
    }

    /// In huge pages if the system has them, which random access needs. All of it counts as resident.
    pub fn huge(count: usize) -> Result<Self> {
        let map = MmapMut::map_anon(count * size_of::<T>()).map_err(Error::Memory)?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Pages { map, items: PhantomData })
    }

    pub fn bytes(&self) -> usize {
        self.map.len()
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map)
    }
}
