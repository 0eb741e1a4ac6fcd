//! Runs a command on the server's keys, and sends its reply.

use std::ffi::{c_int, c_long, c_longlong};
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallvec::SmallVec;

use super::api::{self, CommandFunction, Handle, api, with_nul};
use super::{MODULE, Module, key_specs};
use crate::call::Replay;
use crate::commands::{Access, Command};
use crate::keyspace::past_limit;
use crate::reply::{WRONG_TYPE, error};
use crate::values::footprint;
use crate::{Keyspace, Layout, Reply, Result, Value};

/// Smaller allocations are left to the server, which refuses commands once it is full.
const LEAST_CHECKED: u64 = 64 << 10;

/// One call of a command. Its context and strings are the server's, and outlive it.
struct Request<'a> {
    module: &'a Module,
    context: Handle,
    strings: &'a [Handle],
    /// A key that has been overwritten, and the expiry that it keeps.
    kept_expiry: Option<(usize, c_longlong)>,
}

/// The server passes a command nothing of ours, and to look up its name would take a twentieth of a
/// call's time. So each has a function of its own, which knows its number.
pub fn entry(number: usize) -> CommandFunction {
    extern "C" fn entry<const TENS: usize, const ONES: usize>(
        context: Handle,
        strings: *const Handle,
        count: c_int,
    ) -> c_int {
        run(context, strings, count, 10 * TENS + ONES)
    }
    macro_rules! entries {
        ($($tens:literal)*) => { [$(entries!($tens: 0 1 2 3 4 5 6 7 8 9)),*] };
        ($tens:literal: $($ones:literal)*) => { [$(entry::<$tens, $ones> as CommandFunction),*] };
    }
    entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)[number / 10][number % 10]
}

#[inline(never)]
fn run(context: Handle, strings: *const Handle, count: c_int, number: usize) -> c_int {
    let Some(module) = MODULE.get() else { return api::FAILED };
    // SAFETY: the server passes `count` strings, and at least the name.
    let strings = unsafe { std::slice::from_raw_parts(strings, count as usize) };
    let mut request = Request { module, context, strings, kept_expiry: None };
    let answer = || request.answer(&module.commands[number]);
    if catch_unwind(AssertUnwindSafe(answer)).is_err() {
        let failure = error("ERR bitsift failed; its message is on the server's standard error");
        request.send(&Reply::Error(failure));
    }
    api::OK
}

impl Request<'_> {
    fn answer(&mut self, command: &Command) {
        let (api, context) = (api(), self.context);
        let mut arguments = SmallVec::<[&[u8]; 8]>::new();
        // SAFETY: the strings are the request's.
        self.strings.iter().for_each(|&it| arguments.push(unsafe { api::bytes_of(it) }));
        if key_specs::asks_module(command.keys)
            // SAFETY: the context is the request's.
            && unsafe { (api.IsKeysPositionRequest)(context) } != 0
        {
            return self.declare_keys(command, &arguments);
        }
        let (reply, Replay { applied, skipped, layout }) = command.call(&arguments, self);
        // SAFETY: the format "v" takes an array of strings and its length, and "sl" a string and a number.
        unsafe {
            if applied == arguments.len() && skipped.is_empty() && layout.is_none() {
                (api.ReplicateVerbatim)(context);
            } else if applied > 0 {
                let kept = (1..applied).filter(|at| skipped.binary_search(at).is_err());
                let kept: Vec<Handle> = kept.map(|at| self.strings[at]).collect();
                let name = layout.map_or(command.name.clone(), |it| it.spell(&command.name));
                with_nul(&name, |name| {
                    (api.Replicate)(context, name, c"v".as_ptr(), kept.as_ptr(), kept.len())
                });
            }
            if let Some((key, expiry)) = self.kept_expiry {
                (api.Replicate)(
                    context,
                    c"PEXPIREAT".as_ptr(),
                    c"sl".as_ptr(),
                    self.strings[key],
                    expiry,
                );
            }
        }
        self.send(&reply);
    }

    fn declare_keys(&self, command: &Command, arguments: &[&[u8]]) {
        let others = command.keys.others(arguments).map(|key| (key, Access::Read));
        let keys = [(command.keys.first(), command.access)].into_iter().chain(others);
        for (key, access) in keys.filter(|&(key, _)| key < arguments.len()) {
            // SAFETY: the place is that of an argument.
            unsafe {
                (api().KeyAtPosWithFlags)(self.context, key as c_int, key_specs::flags(access))
            }
        }
    }

    fn flags(&self) -> c_int {
        // SAFETY: the context is the request's.
        unsafe { (api().GetContextFlags)(self.context) }
    }

    /// Null if there is no such key. A value stays where it is until the command replaces it.
    fn find(&self, key: usize, mode: c_int) -> Result<*mut Value> {
        let api = api();
        // SAFETY: these calls take a null key, and a value of one of our types is a `Value`.
        unsafe {
            let key = (api.OpenKey)(self.context, self.strings[key], mode);
            let kind = (api.ModuleTypeGetType)(key).addr();
            let is_ours = self.module.types.contains(&kind)
                || self.module.families.redis_bloom_types.contains(&Some(kind));
            let found = match is_ours {
                true => Ok((api.ModuleTypeGetValue)(key).cast()),
                false if (api.KeyType)(key) == api::EMPTY_KEY => Ok(std::ptr::null_mut()),
                false => Err(WRONG_TYPE),
            };
            (api.CloseKey)(key);
            found
        }
    }

    /// Calls `change` with the key, open for writing.
    fn with_key<T>(&self, key: usize, change: impl FnOnce(Handle) -> T) -> T {
        // SAFETY: the context and the string are the request's, and the key is closed once.
        unsafe {
            let key = (api().OpenKey)(self.context, self.strings[key], api::READ | api::WRITE);
            let result = change(key);
            (api().CloseKey)(key);
            result
        }
    }

    fn send(&self, reply: &Reply) {
        let (api, context) = (api(), self.context);
        // SAFETY: the context is the request's, and as many elements follow as each length says.
        unsafe {
            match reply {
                Reply::Nil => _ = (api.ReplyWithNull)(context),
                Reply::Status(text) => {
                    _ = with_nul(text, |text| (api.ReplyWithSimpleString)(context, text))
                }
                Reply::Error(error) => {
                    _ = with_nul(&error.0, |text| (api.ReplyWithError)(context, text))
                }
                Reply::Bool(truth) => _ = (api.ReplyWithBool)(context, (*truth).into()),
                Reply::Integer(number) => _ = (api.ReplyWithLongLong)(context, *number),
                Reply::Count(count) => match i64::try_from(*count) {
                    Ok(number) => _ = (api.ReplyWithLongLong)(context, number),
                    Err(_) => self.send(&Reply::text(count.to_string())),
                },
                Reply::Double(number) => _ = (api.ReplyWithDouble)(context, *number),
                Reply::Bytes(bytes) => {
                    _ = (api.ReplyWithStringBuffer)(context, bytes.as_ptr(), bytes.len())
                }
                Reply::ByProtocol(both) => {
                    self.send(&both[usize::from(self.flags() & api::RESP3 != 0)]);
                }
                Reply::Array(elements) => {
                    (api.ReplyWithArray)(context, elements.len() as c_long);
                    elements.iter().for_each(|element| self.send(element));
                }
                Reply::Counts(counts) => {
                    (api.ReplyWithArray)(context, counts.len() as c_long);
                    counts.iter().for_each(|&count| self.send(&Reply::Count(count)));
                }
                Reply::Map(entries) => {
                    (api.ReplyWithMap)(context, entries.len() as c_long);
                    entries.iter().for_each(|(name, value)| {
                        [&Reply::Status(name), value].into_iter().for_each(|it| self.send(it))
                    });
                }
            }
        }
    }
}

impl Keyspace for Request<'_> {
    fn get(&self, key: usize) -> Result<Option<&Value>> {
        // SAFETY: while `self` is borrowed, nothing changes or frees a value.
        self.find(key, api::READ).map(|value| unsafe { value.as_ref() })
    }

    fn get_mut(&mut self, key: usize) -> Result<Option<&mut Value>> {
        // SAFETY: while `self` is borrowed, nothing else refers to a value.
        self.find(key, api::READ | api::WRITE).map(|value| unsafe { value.as_mut() })
    }

    fn set(&mut self, key: usize, value: Option<Value>) {
        let api = api();
        // SAFETY: a key that is opened for writing is never null. The server frees the box through its type.
        self.with_key(key, |key| unsafe {
            match value {
                Some(value) => {
                    self.module.layouts.note(&value);
                    let kind = std::ptr::with_exposed_provenance_mut(self.module.type_of(&value));
                    (api.ModuleTypeSetValue)(key, kind, Box::into_raw(Box::new(value)).cast())
                }
                None => (api.DeleteKey)(key),
            }
        });
    }

    fn overwrite(&mut self, key: usize, value: Value) {
        let api = api();
        // SAFETY: the key is open. Redis 8.8 crashes if it is asked for an empty key's expiry.
        let expiry = self.with_key(key, |key| unsafe {
            let is_empty = (api.KeyType)(key) == api::EMPTY_KEY;
            if is_empty { api::NO_EXPIRY } else { (api.GetAbsExpire)(key) }
        });
        self.set(key, Some(value));
        // A kept expiry is replicated as a command of its own. In a stored AOF that lacks that
        // command the key did not expire, and must not vanish when it is replayed.
        if expiry != api::NO_EXPIRY && !self.is_replayed() {
            // SAFETY: the key is open for writing.
            self.with_key(key, |key| unsafe { (api.SetAbsExpire)(key, expiry) });
            self.kept_expiry = Some((key, expiry));
        }
    }

    fn admit(&self, value: &Value) -> Result<()> {
        if self.is_replayed() {
            self.module.layouts.note_replayed(value, Layout::Bitsift);
        }
        self.module.families.admit(value.family(), self.is_replayed())
    }

    fn is_replayed(&self) -> bool {
        // SAFETY: the context is the request's.
        let must_obey = api().MustObeyClient.is_some_and(|ask| unsafe { ask(self.context) } != 0);
        must_obey || self.flags() & (api::REPLICATED | api::LOADING) != 0
    }

    fn layout(&self, family: &str) -> Layout {
        self.module.layouts.choose(family, self.is_replayed())
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        let (api, limit) = (api(), self.module.most_value_bytes);
        // What a primary has done must be repeated, whatever the limits are here.
        if bytes < LEAST_CHECKED.min(limit) || self.is_replayed() {
            return Ok(());
        } else if bytes > limit {
            return Err(past_limit(bytes, limit));
        }
        // SAFETY: the information is read by C strings, and then freed. A missing field is 0.
        let [used, at_start, most, installed] = unsafe {
            let info = (api.GetServerInfo)(self.context, c"memory".as_ptr());
            let names =
                [c"used_memory", c"used_memory_startup", c"maxmemory", c"total_system_memory"];
            let fields =
                names.map(|name| (api.ServerInfoGetFieldUnsigned)(info, name.as_ptr(), &mut 0));
            (api.FreeServerInfo)(self.context, info);
            fields
        };
        // A value that does not fit an empty server would evict every key, and then itself.
        let needed = match self.flags() & api::EVICTS {
            0 => used.saturating_add(bytes),
            _ => at_start + footprint::of_bytes(bytes.min(most) as usize) as u64,
        };
        if most > 0 && needed > most {
            Err(error("OOM command not allowed when used memory > 'maxmemory'."))
        } else if installed > 0 && used.saturating_add(bytes) > installed {
            Err(error("ERR Insufficient memory: this needs more than the machine has"))
        } else {
            Ok(())
        }
    }
}
