//! The boundary to the server, and the only `unsafe` code. This file loads the module.

mod allocator;
mod api;
mod dispatch;
mod types;

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use self::api::{Api, CommandInfo, FAILED, Handle, InfoVersion, OK, with_nul};
use crate::commands::{self, Access, Command, FAMILIES, Keys};
use crate::keyspace::MOST_VALUE_BYTES;
use crate::values::TYPE_NAMES;

const NAME: &CStr = c"bitsift";

struct Module {
    /// Numbered as for [`dispatch::entry`].
    commands: Vec<Command>,
    /// The addresses of the server's types, as in [`TYPE_NAMES`].
    types: [usize; TYPE_NAMES.len()],
    most_value_bytes: u64,
}

static MODULE: OnceLock<Module> = OnceLock::new();

/// The families that are wanted, and the limit of a value.
fn settings(arguments: &[&[u8]]) -> Result<(Vec<&'static str>, u64), String> {
    let (mut families, mut limit) = (FAMILIES.to_vec(), MOST_VALUE_BYTES);
    for pair in arguments.chunks(2) {
        let value = String::from_utf8_lossy(pair.get(1).unwrap_or(&&[][..])).to_lowercase();
        let family = |name| FAMILIES.into_iter().find(|&it| it == name);
        let is_read = match &pair[0].to_ascii_lowercase()[..] {
            b"families" => {
                value.split(',').map(family).collect::<Option<_>>().map(|named| families = named)
            }
            b"max-value-bytes" => value.parse().ok().map(|bytes| limit = bytes),
            _ => None,
        };
        is_read.ok_or_else(|| {
            format!(
                "the load arguments are `families {}` and `max-value-bytes N`",
                FAMILIES.join(",")
            )
        })?;
    }
    Ok((families, limit))
}

/// What the server calls when it loads the module.
///
/// # Safety
/// Only a server calls it, with its context and `count` of its strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    context: Handle,
    strings: *const Handle,
    count: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let Some(api) = (unsafe { api::bind(context) }) else { return FAILED };
    // SAFETY: likewise; a name is a C string.
    let arguments: Vec<&[u8]> = unsafe {
        if (api.IsModuleNameBusy)(NAME.as_ptr()) != 0 {
            return FAILED;
        }
        (api.SetModuleAttribs)(context, NAME.as_ptr(), 1, 1);
        (api.SetModuleOptions)(context, api::HANDLES_IO_ERRORS | api::HANDLES_ASYNC_LOAD);
        (0..count as usize).map(|at| api::bytes_of(*strings.add(at))).collect()
    };
    load(api, context, &arguments)
        .map_err(|problem| api::warn(context, &problem))
        .map_or(FAILED, |()| OK)
}

fn load(api: &Api, context: Handle, arguments: &[&[u8]]) -> Result<(), String> {
    let (families, most_value_bytes) = settings(arguments)?;
    // Every type is there whatever the families, so that every stored value loads.
    let types = TYPE_NAMES.map(|name| types::register(context, name).expose_provenance());
    if types.contains(&0) {
        return Err("another module has the name of one of bitsift's types".into());
    }
    for (add, family) in
        api.AddACLCategory.iter().flat_map(|add| families.iter().map(move |family| (add, family)))
    {
        // SAFETY: a C string. It fails harmlessly if the category exists.
        with_nul(family, |family| unsafe { add(context, family) });
    }
    let wanted =
        commands::all().filter(|it| it.name == commands::LOAD || families.contains(&it.family));
    let commands: Vec<Command> = wanted.collect();
    commands.iter().enumerate().for_each(|(number, it)| register(api, context, it, number));
    MODULE
        .set(Module { commands, types, most_value_bytes })
        .or(Err("the module is loaded already".into()))
}

fn register(api: &Api, context: Handle, command: &Command, number: usize) {
    let (flags, category) = match command.access {
        Access::Read => ("readonly", "read"),
        Access::Grow => ("write deny-oom", "write"),
        Access::Shrink => ("write", "write"),
    };
    let (more_flags, first, last) = match command.keys {
        Keys::First(count) => ("", 1, count as c_int),
        Keys::All => ("", 1, -1),
        Keys::Found(first, _) => (" getkeys-api", first as c_int, first as c_int),
    };
    let (flags, categories) =
        (format!("{flags}{more_flags}\0"), format!("{category} {}", command.family));
    let (least, is_exact) =
        (*command.arity.start() as c_int + 1, command.arity.start() == command.arity.end());
    let info = CommandInfo {
        version: &InfoVersion(1, [0; 3]),
        texts: [0; 5],
        arity: if is_exact { least } else { -least },
        lists: [0; 2],
    };
    // SAFETY: C strings, and a command that has just been made.
    let is_made = with_nul(&command.name, |name| unsafe {
        let is_made = (api.CreateCommand)(
            context,
            name,
            dispatch::entry(number),
            flags.as_ptr().cast(),
            first,
            last,
            1,
        ) == OK;
        if is_made {
            (api.SetCommandInfo)((api.GetCommand)(context, name), &info);
        }
        if let Some(set) = api.SetCommandACLCategories.filter(|_| is_made) {
            let known = if api.AddACLCategory.is_some() { categories.trim_end() } else { category };
            with_nul(known, |known| set((api.GetCommand)(context, name), known));
        }
        is_made
    });
    if !is_made {
        api::warn(
            context,
            &format!("{} is skipped: the server has a command of that name", command.name),
        );
    }
}
