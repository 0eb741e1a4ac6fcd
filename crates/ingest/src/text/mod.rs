//! What the text formats share: chunks of whole rows, and types that are found from the values.

mod chunks;
mod decide;
mod encoding;
mod evidence;
mod printed_form;

pub(super) use chunks::{Chunk, Chunks, Ending, Framing, LastEnd, Waves};
pub(super) use decide::{ColumnFormat, Decision, FileConvention, decide};
pub(super) use encoding::{check_text, find_encoding, open_text};
pub(super) use evidence::{Evidence, Example, Numbers, letter, way};
