//! Tells the server where a command's keys are and what it does to them, for ACLs and clusters.

use std::ffi::c_int;

use super::api::{BeginSearch, KeySpec};
use crate::commands::{Access, Command, Keys};

const READ_ONLY: c_int = 1;
const READ_WRITE: c_int = 1 << 1;
const OVERWRITE: c_int = 1 << 2;
/// An ACL asks for read permission for this flag, and for write permission for the next three.
const ACCESS: c_int = 1 << 4;
const UPDATE: c_int = 1 << 5;
const INSERT: c_int = 1 << 6;
const DELETE: c_int = 1 << 7;
/// The server then asks the module for the keys.
const INCOMPLETE: c_int = 1 << 9;

const BY_INDEX: c_int = 2;
const BY_RANGE: c_int = 2;
const BY_COUNT: c_int = 3;

/// As the server marks its own commands of each kind, such as `SADD`, `SETBIT` and `BITOP`.
pub fn flags(access: Access) -> c_int {
    match access {
        Access::Read => READ_ONLY | ACCESS,
        Access::Insert => READ_WRITE | INSERT,
        Access::Update | Access::Compact => READ_WRITE | UPDATE,
        Access::Exchange => READ_WRITE | ACCESS | UPDATE,
        Access::Overwrite => OVERWRITE | UPDATE,
        Access::Delete => READ_WRITE | DELETE,
    }
}

/// Whether the server may need the module to find such keys.
pub fn asks_module(keys: Keys) -> bool {
    matches!(keys, Keys::Counted | Keys::AfterOperation(_))
}

/// With the empty one that ends the list.
pub fn of(command: &Command) -> Vec<KeySpec> {
    let spec = |flags: c_int, index: usize, find_keys_type, find_keys| KeySpec {
        notes: 0,
        flags: flags as u64,
        begin_search_type: BY_INDEX,
        begin_search: BeginSearch { index: index as c_int, unused: 0 },
        find_keys_type,
        find_keys,
    };
    // `more` keys follow the one at `index`; -1 is for all the arguments.
    let range = |flags, index, more| spec(flags, index, BY_RANGE, [more, 1, 0]);
    let read = flags(Access::Read);
    let others = match command.keys {
        Keys::First(1) => None,
        Keys::First(count) => Some(range(read, 2, count as c_int - 2)),
        Keys::All => Some(range(read, 2, -1)),
        Keys::Counted => Some(spec(read, 2, BY_COUNT, [0, 1, 1])),
        Keys::AfterOperation(_) => Some(range(read | INCOMPLETE, 3, 0)),
    };
    let first = range(flags(command.access), command.keys.first(), 0);
    [first].into_iter().chain(others).chain([KeySpec::default()]).collect()
}
