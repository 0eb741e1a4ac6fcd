mod estimate;
mod redis;

use std::io::{self, Write};

use bitsift_envelope::Format;

use crate::buffer::zeroed;
use crate::error::check_rate;
use crate::stored::{self, require};
use crate::{Error, Merge, Result, Save};

/// While small, a sketch is a list at this precision, which is as good as exact.
const SPARSE_PRECISION: u32 = 25;

/// An estimate of the number of distinct keys, from `2^precision` small registers.
///
/// Its standard error is `1.04 / sqrt(2^precision)` at any count: 0.81% in 12 KB at precision 14.
///
/// ```
/// use bitsift_sketch::{HyperLogLog, Merge};
///
/// let (mut monday, mut tuesday) = (HyperLogLog::new(14)?, HyperLogLog::new(14)?);
/// (0..60_000u32).for_each(|user| monday.insert(&user.to_le_bytes()));
/// (40_000..100_000u32).for_each(|user| tuesday.insert(&user.to_le_bytes()));
/// monday.merge(&tuesday)?;
/// assert!((monday.estimate() - 100_000.0).abs() < 2_500.0);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HyperLogLog {
    precision: u32,
    is_redis: bool,
    /// For each, the highest rank seen. Empty while the sketch is sparse.
    registers: Vec<u8>,
    /// Each entry is a register at the sparse precision, above six bits of rank. They may repeat.
    sparse: Vec<u32>,
    /// So many more keys store their register whether or not they raise it, since a branch on that
    /// is hard to foresee at first. Later few keys raise one, and a store costs more than a branch.
    early_keys: u32,
}

/// A hash's register is its lowest bits, and its rank the place of the next set bit, as in Redis.
#[inline]
fn split(hash: u64, precision: u32) -> (usize, u8) {
    let register = hash & ((1 << precision) - 1);
    (register as usize, ((hash ^ register).trailing_zeros() + 1 - precision) as u8)
}

/// A hash that gives this sparse entry.
fn hash_of(entry: u32) -> u64 {
    u64::from(entry >> 6) | 1u64.checked_shl(SPARSE_PRECISION + (entry & 63) - 1).unwrap_or(0)
}

/// Sorts entries, and keeps the highest rank of each register.
fn settle(entries: &mut Vec<u32>) {
    entries.sort_unstable();
    entries.dedup_by(|later, kept| (*later >> 6 == *kept >> 6).then(|| *kept = *later).is_some());
}

impl HyperLogLog {
    /// An empty sketch, with a `precision` from 4 to 18.
    pub fn new(precision: u32) -> Result<Self> {
        if !(4..=18).contains(&precision) {
            return Err(Error::Size("the precision of a HyperLogLog is from 4 to 18"));
        }
        Ok(HyperLogLog {
            precision,
            is_redis: false,
            registers: Vec::new(),
            sparse: Vec::new(),
            early_keys: 16 << precision,
        })
    }

    /// The smallest sketch with at most this standard error, which can be as low as 0.21%.
    pub fn with_error(error: f64) -> Result<Self> {
        check_rate(error)?;
        let mut sketches = (4..=18).filter_map(|precision| Self::new(precision).ok());
        sketches.find(|sketch| sketch.standard_error() <= error).ok_or(Error::TooExact(error))
    }

    /// Reads what [`Save`] wrote.
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let ([precision, is_redis, is_dense, ..], bytes) = stored::open_part(Self::FORMAT, bytes)?;
        require(
            (4..=18).contains(&precision) && (is_redis == 0 || precision == 14 && is_dense != 0),
        )?;
        let mut sketch = HyperLogLog { is_redis: is_redis != 0, ..Self::new(precision as u32)? };
        if is_dense != 0 {
            sketch.unpack(bytes)?;
        } else {
            sketch.sparse =
                bytes.as_chunks().0.iter().map(|&entry| u32::from_le_bytes(entry)).collect();
            require(
                bytes.len() % 4 == 0
                    && sketch
                        .sparse
                        .iter()
                        .all(|entry| entry >> 31 == 0 && (1..=40).contains(&(entry & 63))),
            )?;
        }
        Ok(sketch)
    }

    /// Its precision.
    pub fn precision(&self) -> u32 {
        self.precision
    }

    /// The standard deviation of an estimate, as a share of the true count.
    pub fn standard_error(&self) -> f64 {
        // The constant is higher for the very fewest registers.
        [1.106, 1.07, 1.054, 1.046].get(self.precision as usize - 4).unwrap_or(&1.04)
            / f64::from(1 << self.precision).sqrt()
    }

    /// Hashes `key` as this sketch does.
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        if self.is_redis { crate::redis_hash(key) } else { crate::hash(key) }
    }

    /// Adds `key`.
    #[inline]
    pub fn insert(&mut self, key: &[u8]) {
        self.insert_hash(self.hash(key));
    }

    /// Adds a key with this hash.
    #[inline]
    pub fn insert_hash(&mut self, hash: u64) {
        if self.registers.is_empty() {
            return self.insert_sparse(hash);
        }
        // As `split`, with the mask from the length: that spares a shift and a check of bounds.
        let register = hash as usize & (self.registers.len() - 1);
        let rank = ((hash ^ register as u64).trailing_zeros() + 1 - self.precision) as u8;
        let highest = &mut self.registers[register];
        if self.early_keys > 0 {
            (*highest, self.early_keys) = (rank.max(*highest), self.early_keys - 1);
        } else if rank > *highest {
            *highest = rank;
        }
    }

    #[cold]
    fn insert_sparse(&mut self, hash: u64) {
        let (register, rank) = split(hash, SPARSE_PRECISION);
        self.sparse.push((register as u32) << 6 | u32::from(rank));
        // The list is settled when it is as large as the registers, and given up if it stays large.
        if 4 * self.sparse.len() < 1 << self.precision {
            return;
        }
        // It has at least as many entries as it fills registers, which mostly spares the sort.
        let (least, registers) =
            ((1usize << self.precision).div_ceil(6), self.sparse_as_registers());
        if registers.iter().filter(|&&rank| rank != 0).count() < least {
            settle(&mut self.sparse);
        }
        if self.sparse.len() >= least {
            (self.registers, self.sparse) = (registers, Vec::new());
        }
    }

    fn sparse_as_registers(&self) -> Vec<u8> {
        let mut registers = vec![0; 1 << self.precision];
        for &entry in &self.sparse {
            let (register, rank) = split(hash_of(entry), self.precision);
            registers[register] = rank.max(registers[register]);
        }
        registers
    }

    fn densify(&mut self) {
        if self.registers.is_empty() {
            (self.registers, self.sparse) = (self.sparse_as_registers(), Vec::new());
        }
    }

    fn settled(&self) -> Vec<u32> {
        let mut entries = self.sparse.clone();
        settle(&mut entries);
        entries
    }

    /// The estimated number of distinct keys.
    pub fn estimate(&self) -> f64 {
        if self.registers.is_empty() {
            let places = f64::from(1 << SPARSE_PRECISION);
            return (-(self.settled().len() as f64) / places).ln_1p().abs() * places;
        }
        estimate::from_registers(&self.registers, !self.is_redis)
    }

    /// The registers at six bits each, first lowest.
    fn pack(&self) -> Vec<u8> {
        let word = |four: &[u8; 4]| {
            four.iter().rev().fold(0u32, |word, &rank| word << 6 | u32::from(rank))
        };
        self.registers
            .as_chunks()
            .0
            .iter()
            .flat_map(|four| word(four).to_le_bytes().into_iter().take(3))
            .collect()
    }

    fn unpack(&mut self, bytes: &[u8]) -> Result<()> {
        require(4 * bytes.len() == 3 << self.precision)?;
        self.registers = zeroed(1 << self.precision)?;
        for (four, &[a, b, c]) in
            self.registers.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks().0)
        {
            *four =
                [0, 6, 12, 18].map(|shift| (u32::from_le_bytes([a, b, c, 0]) >> shift) as u8 & 63);
        }
        require(self.registers.iter().all(|&rank| u32::from(rank) <= 65 - self.precision))
    }
}

impl Merge for HyperLogLog {
    fn merge(&mut self, other: &HyperLogLog) -> Result<()> {
        if (self.precision, self.is_redis) != (other.precision, other.is_redis) {
            return Err(Error::Unlike);
        } else if !other.registers.is_empty() {
            self.densify();
            self.registers
                .iter_mut()
                .zip(&other.registers)
                .for_each(|(own, &other)| *own = other.max(*own));
        }
        other.sparse.iter().for_each(|&entry| self.insert_hash(hash_of(entry)));
        Ok(())
    }
}

impl Save for HyperLogLog {
    const FORMAT: Format = bitsift_envelope::formats::HLL;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let is_dense = !self.registers.is_empty();
        let bytes = if is_dense {
            self.pack()
        } else {
            self.settled().into_iter().flat_map(u32::to_le_bytes).collect()
        };
        stored::write(
            Self::FORMAT,
            [([self.precision.into(), self.is_redis.into(), is_dense.into(), 0, 0], &bytes[..])],
            output,
        )
    }
}
