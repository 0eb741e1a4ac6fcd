//! How much larger than a packed file its content may be.

use std::io::{self, ErrorKind};

/// A limit on what a packed file holds: so many times its size, or else a size that any file may reach.
#[derive(Clone, Copy, Debug)]
pub struct Expansion {
    /// How many times.
    pub times: u64,
    /// The size, in bytes.
    pub least: u64,
}

impl Expansion {
    /// For any file. The dullest logs reach 1,000 to 1, and xz packs one endless line at about 7,000.
    pub const ANY: Expansion = Expansion { times: 2000, least: 256 << 20 };

    /// Fails if so many `stored` bytes may not give so many of `content`.
    pub fn check(self, stored: u64, content: u64) -> io::Result<()> {
        if content <= stored.saturating_mul(self.times).max(self.least) {
            return Ok(());
        }
        let problem = format!(
            "it expands to over {} MiB and over {} times its size, which is the limit; \
             if it is real data, save it unpacked",
            self.least >> 20,
            self.times
        );
        Err(io::Error::new(ErrorKind::FileTooLarge, problem))
    }
}
