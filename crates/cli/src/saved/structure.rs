//! Tells from a file's bytes what it holds.

use anyhow::Result;
use bitsift_tree::{Dictionary, Networks};

use super::{SavedFile, bitmap, sketch};

/// A saved structure of any kind, every byte of which has been checked as far as its format allows.
pub enum Structure<'a> {
    Bitmap(bitmap::Opened<'a>),
    Sketch(sketch::Opened<'a>),
    Words(Dictionary<'a>),
    Networks(Networks),
}

impl SavedFile {
    pub fn structure(&self) -> Result<Structure<'_>> {
        let named = |error| match error {
            bitsift_tree::Error::Stored(cause) => {
                bitsift_io::Error::stored(&self.name, cause).into()
            }
            other => anyhow::Error::from(other),
        };
        if Dictionary::FORMAT.recognises(&self.bytes) {
            Dictionary::open(&self.bytes).map(Structure::Words).map_err(named)
        } else if Networks::FORMAT.recognises(&self.bytes) {
            Networks::from_bytes(&self.bytes).map(Structure::Networks).map_err(named)
        } else if let Some(sketch) = sketch::Opened::new(self)? {
            Ok(Structure::Sketch(sketch))
        } else {
            bitmap::Opened::new(self).map(Structure::Bitmap)
        }
    }

    /// The error for a `structure` in this file, where a command takes only what is `wanted`.
    pub fn unsuited(&self, structure: &Structure, wanted: &str) -> anyhow::Error {
        let kind = match structure {
            Structure::Bitmap(_) => "bitmap",
            Structure::Sketch(opened) => opened.sketch.kind(),
            Structure::Words(_) => "dictionary of words",
            Structure::Networks(_) => "set of networks",
        };
        anyhow::anyhow!("{} is a {kind}; {wanted}", self.name.display())
    }
}
