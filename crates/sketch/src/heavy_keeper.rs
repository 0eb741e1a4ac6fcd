use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use bitsift_envelope::Format;

use crate::buffer::zeroed;
use crate::error::MALFORMED;
use crate::hash::{murmur32, remix};
use crate::stored::{self, push_entry, require, take_entry};
use crate::{Error, Result, Save};

const FINGERPRINT_SEED: u32 = 1919;

/// The most frequent keys as Redis's `TOPK` finds them: in very little memory, with no bounds.
///
/// A cell counts one key, and other keys wear its count down by chance. The random state is part
/// of the structure, so copies that are given the same keys stay the same.
///
/// ```
/// let mut trending = bitsift_sketch::HeavyKeeper::new(1, 8, 7, 0.9)?;
/// trending.add(b"rain", 3);
/// assert_eq!(trending.add(b"snow", 50).as_deref(), Some(&b"rain"[..]));
/// assert_eq!(trending.leaders().collect::<Vec<_>>(), [(&b"snow"[..], 50)]);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HeavyKeeper {
    k: u32,
    width: u32,
    decay: f64,
    random: u64,
    /// A fingerprint and its count, row by row.
    cells: Vec<[u32; 2]>,
    listed: HashMap<Box<[u8]>, u32>,
    by_count: BTreeSet<(u32, Box<[u8]>)>,
}

impl HeavyKeeper {
    /// Lists `k` keys, from `depth` rows of `width` cells. A cell with count `c` loses one to another
    /// key with probability `decay^c`.
    pub fn new(k: u32, width: u32, depth: u32, decay: f64) -> Result<Self> {
        if k == 0 || width == 0 || depth == 0 || !(decay > 0.0 && decay <= 1.0) {
            return Err(Error::Size(
                "k, the width and the depth are at least 1, and the decay is above 0 and at most 1",
            ));
        }
        let cells = zeroed((width as usize).checked_mul(depth as usize).ok_or(Error::Memory)?)?;
        Ok(HeavyKeeper {
            k,
            width,
            decay,
            random: 0,
            cells,
            listed: HashMap::new(),
            by_count: BTreeSet::new(),
        })
    }

    /// Reads what [`Save`] wrote.
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let [([k, width, depth, decay, random], cells), (_, mut entries)] =
            stored::open_parts(Self::FORMAT, bytes)?[..]
        else {
            return Err(MALFORMED);
        };
        require(
            (k | width | depth) >> 32 == 0
                && (width * depth).saturating_mul(8) == cells.len() as u64,
        )?;
        let mut keeper = HeavyKeeper {
            random,
            ..Self::new(k as u32, width as u32, depth as u32, f64::from_bits(decay))?
        };
        bytemuck::must_cast_slice_mut(&mut keeper.cells).copy_from_slice(cells);
        while !entries.is_empty() {
            let (key, [count, _]) = take_entry(&mut entries)?;
            keeper.list(key, count as u32);
        }
        Ok(keeper)
    }

    /// Its `k`, width, depth and decay.
    pub fn shape(&self) -> (u32, u32, u32, f64) {
        (self.k, self.width, (self.cells.len() / self.width as usize) as u32, self.decay)
    }

    fn cells_of<'a>(&self, key: &'a [u8]) -> impl Iterator<Item = usize> + use<'a> {
        let (_, width, depth, _) = self.shape();
        (0..depth)
            .map(move |row| row as usize * width as usize + (murmur32(key, row) % width) as usize)
    }

    /// Its cells as bytes, row by row: each a fingerprint and a count of 32 bits. Then its random state.
    pub fn state(&self) -> (&[u8], u64) {
        (bytemuck::must_cast_slice(&self.cells), self.random)
    }

    /// The same, to change.
    pub fn state_mut(&mut self) -> (&mut [u8], &mut u64) {
        (bytemuck::must_cast_slice_mut(&mut self.cells), &mut self.random)
    }

    /// What a cell keeps of `key`.
    pub fn fingerprint(key: &[u8]) -> u32 {
        murmur32(key, FINGERPRINT_SEED)
    }

    /// Counts `key` without listing it, and returns its new [`estimate`](Self::estimate).
    pub fn count(&mut self, key: &[u8], count: u32) -> u32 {
        let (fingerprint, mut estimate) = (Self::fingerprint(key), 0);
        for cell in self.cells_of(key) {
            let [holder, held] = self.cells[cell];
            let (held, left) =
                if holder == fingerprint { (held, count) } else { self.wear(held, count) };
            let holder = if left > 0 { fingerprint } else { holder };
            self.cells[cell] = [holder, held.saturating_add(left)];
            estimate = estimate.max(if holder == fingerprint { self.cells[cell][1] } else { 0 });
        }
        estimate
    }

    /// What remains of another key's count, and of the occurrences that wear it down. The one that
    /// empties the cell counts for its new holder.
    fn wear(&mut self, mut held: u32, mut left: u32) -> (u32, u32) {
        const MOST_DRAWS: usize = 2;
        for draws in 0.. {
            if held == 0 || left == 0 {
                break;
            }
            let chance = self.decay.powi(held.min(i32::MAX as u32) as i32);
            if draws == MOST_DRAWS {
                return self.wear_as_expected(held, left, chance);
            }
            self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let uniform = ((remix(self.random) >> 11) + 1) as f64 / (1u64 << 53) as f64;
            // The occurrences until the next success, drawn at once if there may be one.
            left = match uniform <= 1.0 - chance * f64::from(left) {
                true => 0,
                false => left.saturating_sub((uniform.ln() / (-chance).ln_1p()) as u32),
            };
            held -= u32::from(left > 0);
            left -= u32::from(left > 0 && held > 0);
        }
        (held, left)
    }

    /// The same in one step, however large the counts. On average, to take away `n` needs
    /// `(1 - decay^n) / (chance * (1 - decay))` occurrences.
    fn wear_as_expected(&self, held: u32, left: u32, chance: f64) -> (u32, u32) {
        let rate = chance * (1.0 - self.decay);
        let to_empty =
            if self.decay == 1.0 { held } else { ((1.0 - chance) / rate).round() as u32 };
        match left.checked_sub(to_empty.max(held)) {
            Some(spare) => (0, spare + 1),
            None if self.decay == 1.0 => (held - left, 0),
            None => {
                let worn = (-rate * f64::from(left)).ln_1p() / self.decay.ln();
                (held - (worn.round() as u32).min(held - 1), 0)
            }
        }
    }

    /// Adds `count` occurrences of `key`, and returns the key that this pushes off the list.
    pub fn add(&mut self, key: &[u8], count: u32) -> Option<Box<[u8]>> {
        let (estimate, is_full) = (self.count(key, count), self.listed.len() >= self.k as usize);
        let least = self.by_count.first().filter(|_| is_full).map_or(1, |&(least, _)| least);
        if estimate >= least { self.list(key, estimate) } else { None }
    }

    fn list(&mut self, key: &[u8], count: u32) -> Option<Box<[u8]>> {
        let mut dropped = None;
        if let Some((key, old)) = self.listed.remove_entry(key) {
            self.by_count.remove(&(old, key));
        } else if self.listed.len() >= self.k as usize {
            dropped = self
                .by_count
                .pop_first()
                .map(|(_, key)| key)
                .inspect(|key| _ = self.listed.remove(key));
        }
        self.listed.insert(key.into(), count);
        self.by_count.insert((count, key.into()));
        dropped
    }

    /// About how often `key` occurred; too low if anything, unless fingerprints collide.
    pub fn estimate(&self, key: &[u8]) -> u32 {
        let fingerprint = Self::fingerprint(key);
        let own = self
            .cells_of(key)
            .map(|cell| self.cells[cell])
            .filter(|&[holder, _]| holder == fingerprint);
        own.map(|[_, count]| count).max().unwrap_or(0)
    }

    /// Whether `key` is on the list.
    pub fn is_listed(&self, key: &[u8]) -> bool {
        self.listed.contains_key(key)
    }

    /// The list, highest count first.
    pub fn leaders(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.by_count.iter().rev().map(|(count, key)| (&**key, *count))
    }
}

impl Save for HeavyKeeper {
    const FORMAT: Format = bitsift_envelope::formats::HEAVY_KEEPER;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let ((k, width, depth, decay), mut entries) = (self.shape(), Vec::new());
        self.leaders().for_each(|(key, count)| push_entry(key, [count.into(), 0], &mut entries));
        let numbers = [k.into(), width.into(), depth.into(), decay.to_bits(), self.random];
        stored::write(
            Self::FORMAT,
            [(numbers, bytemuck::must_cast_slice(&self.cells)), ([0; 5], &entries[..])],
            output,
        )
    }
}
