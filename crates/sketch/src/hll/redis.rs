//! The string that Redis's `PFADD` keeps: `HYLL`, an encoding, a cached count, and the registers.

use super::HyperLogLog;
use crate::buffer::zeroed;
use crate::error::MALFORMED;
use crate::stored::require;
use crate::{Error, Result};

const PRECISION: u32 = 14;
const REGISTERS: usize = 1 << PRECISION;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
/// Redis's default for where it leaves the sparse encoding, and the highest rank that has.
const MOST_SPARSE_BYTES: usize = 3000;
const HIGHEST_SPARSE_RANK: u8 = 32;

impl HyperLogLog {
    /// An empty sketch that hashes and counts as Redis does, so the two can add to one another's.
    pub fn for_redis() -> Result<Self> {
        Ok(HyperLogLog { is_redis: true, registers: zeroed(REGISTERS)?, ..Self::new(PRECISION)? })
    }

    /// Whether it hashes as Redis does.
    pub fn is_redis(&self) -> bool {
        self.is_redis
    }

    /// Reads the value of a Redis key, in either encoding.
    pub fn from_redis(string: &[u8]) -> Result<Self> {
        let ([b'H', b'Y', b'L', b'L', encoding, ..], mut body) =
            string.split_first_chunk::<16>().ok_or(MALFORMED)?
        else {
            return Err(MALFORMED);
        };
        let mut sketch = Self::for_redis()?;
        if *encoding == DENSE {
            return sketch.unpack(body).map(|()| sketch);
        }
        let mut unset = &mut sketch.registers[..];
        while let Some(&code) = body.split_off_first() {
            let (rank, run) = match code >> 6 {
                0 => (0, usize::from(code)),
                1 => (
                    0,
                    usize::from(code & 63) << 8
                        | usize::from(*body.split_off_first().ok_or(MALFORMED)?),
                ),
                _ => ((code >> 2 & 31) + 1, usize::from(code & 3)),
            };
            unset.split_off_mut(..run + 1).ok_or(MALFORMED)?.fill(rank);
        }
        require(*encoding == SPARSE && unset.is_empty()).map(|()| sketch)
    }

    /// The value for Redis's `SET`. The sketch must [hash as Redis does](Self::is_redis).
    pub fn to_redis(&self) -> Result<Vec<u8>> {
        if !self.is_redis {
            return Err(Error::Size("the sketch does not hash as Redis does"));
        }
        let mut sparse = Vec::new();
        for run in self.registers.chunk_by(|a, b| a == b) {
            match (run[0], run.len() - 1) {
                (0, more @ ..64) => sparse.push(more as u8),
                (0, more) => sparse.extend((0x4000 | more as u16).to_be_bytes()),
                (rank, _) => sparse.extend(
                    run.chunks(4).map(|part| 0x80 | (rank - 1) << 2 | (part.len() - 1) as u8),
                ),
            }
        }
        let is_sparse = sparse.len() + 16 <= MOST_SPARSE_BYTES
            && self.registers.iter().all(|&rank| rank <= HIGHEST_SPARSE_RANK);
        let (encoding, body) = if is_sparse { (SPARSE, sparse) } else { (DENSE, self.pack()) };
        // The top bit of the cached count says that it is stale.
        Ok([b"HYLL", &[encoding, 0, 0, 0][..], &(1u64 << 63).to_le_bytes(), &body].concat())
    }
}
