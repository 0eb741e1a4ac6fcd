use bitsift_ingest::{Conventions, ReadOptions};
use bitsift_store::Layout;
use serde::{Deserialize, Serialize};

/// What an index keeps of how it was made, so that later rows are read and stored alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BuildSettings {
    pub read: ReadOptions,
    pub layouts: Vec<(String, Layout)>,
    pub sort_by: Vec<String>,
    /// The columns that rows were last replaced by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    #[serde(flatten)]
    pub conventions: Conventions,
}

impl BuildSettings {
    /// Keeps what an append has settled for the columns. Its other options were its own.
    pub fn learn(&mut self, later: BuildSettings) {
        (self.read.types, self.read.tags) = (later.read.types, later.read.tags);
        (self.layouts, self.sort_by) = (later.layouts, later.sort_by);
        self.conventions = later.conventions;
    }
}
