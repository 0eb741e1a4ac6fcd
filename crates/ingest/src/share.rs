//! The share of a file that one task reads, when many machines read a table.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// How a source differs from a file that is read whole.
#[derive(Clone, Default)]
pub(crate) struct Share {
    /// All that is read of it.
    pub stretch: Option<Stretch>,
    /// What tasks have found in it, which a survey takes in place of reading it.
    pub recalled: Option<Arc<Recalled>>,
}

impl Share {
    /// What is recalled, if a reader whose findings are `T` has found it.
    pub fn findings<T: Any>(&self) -> Option<(&Recalled, &T)> {
        let recalled = self.recalled.as_deref()?;
        Some((recalled, recalled.findings.downcast_ref()?))
    }
}

/// Some whole rows of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stretch {
    /// Bytes of text, or row groups of Parquet.
    pub range: Range<u64>,
    /// The lines, or the rows of Parquet, before it; 0 while those are not known.
    pub before: u64,
    pub is_last: bool,
}

/// Findings that stand in for their file.
pub(crate) struct Recalled {
    findings: Box<dyn Any + Send + Sync>,
    is_misread: AtomicBool,
}

impl Recalled {
    pub fn new(findings: impl Any + Send + Sync) -> Arc<Recalled> {
        Arc::new(Recalled { findings: Box::new(findings), is_misread: false.into() })
    }

    /// A column that the table renames, or shares with a log, can have other rules than its file alone shows.
    pub fn note_rules(&self, are_alike: bool) {
        self.is_misread.fetch_or(!are_alike, Relaxed);
    }

    pub fn is_misread(&self) -> bool {
        self.is_misread.load(Relaxed)
    }
}
