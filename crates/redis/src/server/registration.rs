//! Adds a command to the server, with its flags, keys and ACL categories.

use std::ffi::c_int;
use std::io::{self, ErrorKind};

use super::api::{CommandInfo, Handle, InfoVersion, KeySpec, OK, api, with_nul};
use super::{dispatch, key_specs};
use crate::commands::{Access, Command};

/// Whether the server, or any module, has a command of this name.
pub fn is_taken(context: Handle, name: &str) -> bool {
    let api = api();
    // `GetCommand` sees only this module's commands, and one that has been made cannot be removed.
    // SAFETY: one string is passed, and freed with the list of keys, which may be null.
    unsafe {
        let name = (api.CreateString)(context, name.as_ptr(), name.len());
        let keys = (api.GetCommandKeys)(context, &name, 1, &mut 0);
        let is_unknown = keys.is_null() && io::Error::last_os_error().kind() == ErrorKind::NotFound;
        (api.Free)(keys.cast());
        (api.FreeString)(context, name);
        !is_unknown
    }
}

/// `number` is as for [`dispatch::entry`].
pub fn register(context: Handle, command: &Command, number: usize) -> Result<(), String> {
    let (flags, category) = match command.access {
        Access::Read => ("readonly", "read"),
        Access::Delete | Access::Compact => ("write", "write"),
        _ => ("write deny-oom", "write"),
    };
    let more_flags = if key_specs::asks_module(command.keys) { " getkeys-api" } else { "" };
    let (api, flags, specs) = (api(), format!("{flags}{more_flags}\0"), key_specs::of(command));
    let (least, is_exact) =
        (*command.arity.start() as c_int + 1, command.arity.start() == command.arity.end());
    let info = CommandInfo {
        version: &InfoVersion(1, [0, size_of::<KeySpec>(), 0]),
        texts: [0; 5],
        arity: if is_exact { least } else { -least },
        key_specs: specs.as_ptr(),
        arguments: 0,
    };
    let (entry, key) = (dispatch::entry(number), command.keys.first() as c_int);
    // SAFETY: C strings, and a command that has just been made. The server copies the description.
    let made = with_nul(&command.name, |name| unsafe {
        ((api.CreateCommand)(context, name, entry, flags.as_ptr().cast(), key, key, 1) == OK)
            .then(|| (api.GetCommand)(context, name))
            .filter(|&made| (api.SetCommandInfo)(made, &info) == OK)
    });
    let made = made.ok_or_else(|| format!("the server refuses the command {}", command.name))?;
    let mut categories = category.to_string();
    if let Some(add) = api.AddACLCategory.filter(|_| !command.family.is_empty()) {
        // SAFETY: a C string. It fails harmlessly if the category exists.
        with_nul(command.family, |family| unsafe { add(context, family) });
        categories = format!("{category} {}", command.family);
    }
    if let Some(set) = api.SetCommandACLCategories {
        // SAFETY: a C string, and the command that has just been made.
        with_nul(&categories, |categories| unsafe { set(made, categories) });
    }
    Ok(())
}
