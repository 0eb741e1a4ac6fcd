//! From SQL text to a [`Query`](crate::plan::Query). Every part of the syntax tree is either used
//! or refused by name: structs are taken apart field by field, so the compiler enforces it.

mod aggregate;
mod clauses;
mod condition;
mod dialect;
mod edit;
mod expression;
mod from;
mod key_file;
mod label;
mod literal;
mod named_files;
mod outline;
mod parameters;
mod parse;
mod scope;
mod script;
mod select;
mod setting;

pub use label::quote_name;
pub use named_files::files_named;
pub use parameters::fill_placeholders;
pub use parse::is_edit;
pub(crate) use parse::{bind_count, bind_in, bind_statement};
pub use script::Script;
pub(crate) use setting::Setting;

use bitsift_value::{Error, excerpt};

/// How deep conditions and parentheses may nest. A chain of ANDs or ORs is one level.
const MAX_NESTING: usize = 256;

fn too_deep() -> Error {
    Error::query(format!("the expression nests more than {MAX_NESTING} levels deep"))
}

fn shown(syntax: &impl std::fmt::Display) -> String {
    excerpt(&syntax.to_string())
}

/// Refuses the first of the named constructs that is present.
fn refuse_any<const N: usize>(constructs: [(bool, &str); N]) -> crate::Result<()> {
    let present = constructs.into_iter().find(|&(is_present, _)| is_present);
    present.map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}
