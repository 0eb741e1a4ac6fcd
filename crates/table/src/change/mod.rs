//! Changes to an index. Each is one [`Revision`](bitsift_store::Revision): all of it happens or none.

mod append;
mod arrow;
mod compact;
mod edit;
mod fields;
mod new_keys;
mod removed;
mod to_text;
mod upsert;

pub use append::Appended;
pub(crate) use edit::edit;
pub use upsert::Upserted;
