//! The boundary to the server, and the only `unsafe` code. This file loads the module.

mod allocator;
mod api;
mod dispatch;
mod families;
mod key_specs;
mod layouts;
mod registration;
mod stream;
mod types;

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use self::api::{FAILED, Handle, OK};
use self::families::Families;
use self::layouts::Layouts;
use crate::commands::{self, Command, FAMILIES};
use crate::keyspace::MOST_VALUE_BYTES;
use crate::values::TYPES;
use crate::{Layout, Value};

const NAME: &CStr = c"bitsift";

struct Module {
    /// Numbered as for [`dispatch::entry`].
    commands: Vec<Command>,
    families: Families,
    layouts: Layouts,
    /// The addresses of the server's types, as in [`TYPES`].
    types: [usize; TYPES.len()],
    most_value_bytes: u64,
}

impl Module {
    /// The address of the type for a new key with `value`.
    fn type_of(&self, value: &Value) -> usize {
        let number = value.type_number();
        let theirs =
            (value.layout() == Layout::RedisBloom).then(|| self.families.redis_bloom_types[number]);
        theirs.flatten().unwrap_or(self.types[number])
    }
}

static MODULE: OnceLock<Module> = OnceLock::new();

/// The families that are wanted, the limit of a value, and the layout of new ones.
fn settings(arguments: &[&[u8]]) -> Result<(Vec<&'static str>, u64, Option<Layout>), String> {
    let (mut families, mut limit, mut layout) = (FAMILIES.to_vec(), MOST_VALUE_BYTES, None);
    for pair in arguments.chunks(2) {
        let value = String::from_utf8_lossy(pair.get(1).unwrap_or(&&[][..])).to_lowercase();
        let family = |name| FAMILIES.into_iter().find(|&it| it == name);
        let is_read = match &pair[0].to_ascii_lowercase()[..] {
            b"families" => {
                value.split(',').map(family).collect::<Option<_>>().map(|named| families = named)
            }
            b"max-value-bytes" => value.parse().ok().map(|bytes| limit = bytes),
            b"layout" => [("bitsift", Layout::Bitsift), ("redisbloom", Layout::RedisBloom)]
                .into_iter()
                .find(|&(name, _)| name == value)
                .map(|(_, named)| layout = Some(named)),
            _ => None,
        };
        is_read.ok_or_else(|| {
            format!(
                "the load arguments are `families {}`, `max-value-bytes N`, and `layout bitsift` or `layout redisbloom`",
                FAMILIES.join(",")
            )
        })?;
    }
    Ok((families, limit, layout))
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
        // Both hold because the module keeps nothing about a key outside its value.
        let migration = if api::is_valkey(context) { api::HANDLES_SLOT_MIGRATION } else { 0 };
        (api.SetModuleOptions)(
            context,
            api::HANDLES_IO_ERRORS | api::HANDLES_ASYNC_LOAD | migration,
        );
        (0..count as usize).map(|at| api::bytes_of(*strings.add(at))).collect()
    };
    load(context, &arguments)
        .map_err(|problem| api::warn(context, &problem))
        .map_or(FAILED, |()| OK)
}

fn load(context: Handle, arguments: &[&[u8]]) -> Result<(), String> {
    let (wanted, most_value_bytes, layout) = settings(arguments)?;
    // Each of bitsift's types is there whatever the families, so that every stored value is recognised.
    let types = TYPES.map(|(name, _)| types::register(context, name).expose_provenance());
    if types.contains(&0) {
        return Err("another module has the name of one of bitsift's types".into());
    }
    let families = Families::choose(context, &wanted);
    let is_served = |it: &Command| it.name == commands::LOAD || families.serves(it.family);
    let commands: Vec<Command> = commands::all().filter(is_served).collect();
    for (number, command) in commands.iter().enumerate() {
        registration::register(context, command, number)?;
    }
    MODULE
        .set(Module { commands, families, layouts: Layouts::new(layout), types, most_value_bytes })
        .or(Err("the module is loaded already".into()))
}
