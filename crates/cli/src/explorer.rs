//! What the command and the Python package both add to the explorer's server.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bitsift_server::explorer::Options;
use bitsift_table::Answer;

use crate::output::roaring;
pub use crate::source::source_name;

/// The default options, with every format of export. Those keep to `memory`, and wait in `temporary`.
pub fn options(memory: Option<u64>, temporary: PathBuf) -> Options {
    let folder = temporary.clone();
    let write_roaring = move |answer: Answer, output: &mut dyn Write| {
        let notice = roaring::write(answer, memory, folder.clone(), output);
        notice.map(Vec::from_iter).map_err(|error| format!("{error:#}"))
    };
    Options { temporary, write_roaring: Some(Arc::new(write_roaring)), ..Options::default() }
}

/// Starts the user's browser, and does not wait for it. Other users can read its command line.
pub fn open_browser(one_time_url: String) -> io::Result<()> {
    open::that_detached(one_time_url)
}
