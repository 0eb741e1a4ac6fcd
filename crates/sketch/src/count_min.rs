use std::f64::consts::E;
use std::io::{self, Write};

use bitsift_bitmap::kernel;
use bitsift_envelope::Format;

use crate::error::check_rate;
use crate::hash::places;
use crate::stored::{self, require};
use crate::{Buffer, Error, Merge, Result, Save};

const AHEAD: usize = 8;

/// An estimate of each key's count that is never too low: the least of one counter in each row.
///
/// ```
/// use bitsift_sketch::CountMin;
///
/// // Too high by at most 0.1% of all counts, for 99% of keys.
/// let mut views = CountMin::new(0.001, 0.01)?;
/// views.add(b"/home", 41);
/// views.add(b"/home", 1);
/// assert_eq!((views.estimate(b"/home"), views.width(), views.depth()), (42, 2719, 5));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CountMin<D = Buffer> {
    /// Of 64 bits, row by row. They saturate.
    counters: D,
    width: u64,
    depth: u64,
    total: u64,
    is_conservative: bool,
}

impl CountMin {
    /// Overcounts by at most `error` times the total, except with probability `failure`.
    pub fn new(error: f64, failure: f64) -> Result<Self> {
        check_rate(error).and(check_rate(failure))?;
        Self::with_size((E / error).ceil() as u64, (-failure.ln()).ceil() as u64)
    }

    /// `depth` rows of `width` counters.
    pub fn with_size(width: u64, depth: u64) -> Result<Self> {
        if width == 0 || depth == 0 {
            return Err(Error::Size("a Count-Min sketch has at least one row and one column"));
        }
        let bytes =
            width.checked_mul(depth).and_then(|count| count.checked_mul(8)).ok_or(Error::Memory)?;
        Ok(CountMin {
            counters: Buffer::zeroed(bytes)?,
            width,
            depth,
            total: 0,
            is_conservative: false,
        })
    }

    /// The sum of like sketches, each times its weight; `None` if a counter leaves 0 to `most`.
    pub fn weighted_sum(terms: &[(&CountMin, i64)], most: u64) -> Result<Option<CountMin>> {
        let shape = |(it, _): &(&CountMin, i64)| (it.width, it.depth);
        let (width, depth) = terms
            .first()
            .map(shape)
            .filter(|&first| terms.iter().all(|it| shape(it) == first))
            .ok_or(Error::Unlike)?;
        let sum_of = |part: &dyn Fn(&CountMin) -> u64| {
            let sum = terms.iter().try_fold(0i128, |sum, &(it, weight)| {
                sum.checked_add(i128::from(part(it)) * i128::from(weight))
            });
            u64::try_from(sum?).ok()
        };
        let mut sum = CountMin::with_size(width, depth)?;
        for (at, counter) in sum.counters.as_mut().as_chunks_mut().0.iter_mut().enumerate() {
            match sum_of(&|it| u64::from_le_bytes(it.counters.as_ref().as_chunks().0[at])) {
                Some(count) if count <= most => *counter = count.to_le_bytes(),
                _ => return Ok(None),
            }
        }
        Ok(sum_of(&|it| it.total).map(|total| CountMin { total, ..sum }))
    }

    /// From now on, raises a key's counters only as far as its new estimate. That overcounts less,
    /// and makes the result depend on the order of the keys.
    #[must_use]
    pub fn conservative(self) -> Self {
        CountMin { is_conservative: true, ..self }
    }

    /// Adds `count` occurrences of `key`.
    #[inline]
    pub fn add(&mut self, key: &[u8], count: u64) {
        self.add_hash(crate::hash(key), count);
    }

    /// The same by its [hash](crate::hash).
    #[inline]
    pub fn add_hash(&mut self, hash: u64, count: u64) {
        self.total = self.total.saturating_add(count);
        let floor = self.is_conservative.then(|| self.estimate_hash(hash).saturating_add(count));
        let (cells, counters) = (self.cells(hash), self.counters.as_mut().as_chunks_mut().0);
        for cell in cells {
            let old = u64::from_le_bytes(counters[cell]);
            counters[cell] =
                floor.map_or(old.saturating_add(count), |floor| floor.max(old)).to_le_bytes();
        }
    }

    /// Adds one occurrence for each hash. On a large sketch this is faster.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        for (at, &hash) in hashes.iter().enumerate() {
            let later = hashes.get(at + AHEAD).into_iter().flat_map(|&later| self.cells(later));
            later.for_each(|cell| kernel::prefetch(self.counters.as_ref(), 8 * cell));
            self.add_hash(hash, 1);
        }
    }
}

impl<'a> CountMin<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let ([width, depth, total, is_conservative, _], counters) =
            stored::open_part(Self::FORMAT, bytes)?;
        require(
            !counters.is_empty()
                && width.saturating_mul(depth).saturating_mul(8) == counters.len() as u64,
        )?;
        Ok(CountMin { counters, width, depth, total, is_conservative: is_conservative != 0 })
    }
}

impl<D: AsRef<[u8]>> CountMin<D> {
    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<CountMin> {
        let CountMin { width, depth, total, is_conservative, .. } = *self;
        Ok(CountMin {
            counters: Buffer::copy_of(self.counters.as_ref())?,
            width,
            depth,
            total,
            is_conservative,
        })
    }

    /// The number of counters in a row.
    pub fn width(&self) -> u64 {
        self.width
    }

    /// The number of rows.
    pub fn depth(&self) -> u64 {
        self.depth
    }

    /// The sum of all counts.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The most that it likely overcounts, as a share of the total.
    pub fn error(&self) -> f64 {
        E / self.width as f64
    }

    /// At least the number of occurrences of `key`.
    #[inline]
    pub fn estimate(&self, key: &[u8]) -> u64 {
        self.estimate_hash(crate::hash(key))
    }

    /// The same by its [hash](crate::hash).
    #[inline]
    pub fn estimate_hash(&self, hash: u64) -> u64 {
        let counters = self.counters.as_ref().as_chunks().0;
        self.cells(hash).fold(u64::MAX, |least, cell| least.min(u64::from_le_bytes(counters[cell])))
    }

    #[inline]
    fn cells(&self, hash: u64) -> impl Iterator<Item = usize> + use<D> {
        let width = self.width;
        (0..self.depth)
            .zip(places(hash, width))
            .map(move |(row, column)| (row * width + column) as usize)
    }
}

impl<D: AsRef<[u8]>> Merge<CountMin<D>> for CountMin {
    fn merge(&mut self, other: &CountMin<D>) -> Result<()> {
        if (self.width, self.depth) != (other.width, other.depth) {
            return Err(Error::Unlike);
        }
        self.total = self.total.saturating_add(other.total);
        for (own, &other) in self
            .counters
            .as_mut()
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(other.counters.as_ref().as_chunks().0)
        {
            *own = u64::from_le_bytes(*own).saturating_add(u64::from_le_bytes(other)).to_le_bytes();
        }
        Ok(())
    }
}

impl<D: AsRef<[u8]>> Save for CountMin<D> {
    const FORMAT: Format = bitsift_envelope::formats::COUNT_MIN;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let numbers = [self.width, self.depth, self.total, self.is_conservative.into(), 0];
        stored::write(Self::FORMAT, [(numbers, self.counters.as_ref())], output)
    }
}
