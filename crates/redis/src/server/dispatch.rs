//! Runs a command on the server's keys, and sends its reply.

use std::ffi::{c_int, c_long};
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallvec::SmallVec;

use super::api::{self, CommandFunction, Handle, api, with_nul};
use super::{MODULE, Module};
use crate::commands::{Command, Keys};
use crate::keyspace::past_limit;
use crate::reply::{WRONG_TYPE, error};
use crate::{Keyspace, Reply, Result, Value};

/// Smaller allocations are left to the server, which refuses commands once it is full.
const LEAST_CHECKED: u64 = 64 << 10;

/// One call of a command. Its context and strings are the server's, and outlive it.
struct Request<'a> {
    module: &'a Module,
    context: Handle,
    strings: &'a [Handle],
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
    let mut request = Request { module, context, strings };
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
        if let Keys::Found(first, others) = command.keys
            // SAFETY: the context is the request's.
            && unsafe { (api.IsKeysPositionRequest)(context) } != 0
        {
            let keys = [first].into_iter().chain(others(&arguments));
            for key in keys.filter(|&key| key < arguments.len()) {
                // SAFETY: the place is that of an argument.
                unsafe { (api.KeyAtPos)(context, key as c_int) }
            }
            return;
        }
        let (reply, applied) = command.call(&arguments, self);
        // SAFETY: the format "v" takes an array of strings and its length.
        unsafe {
            if applied == arguments.len() {
                (api.ReplicateVerbatim)(context);
            } else if let Some(after_name) = self.strings.get(1..applied) {
                with_nul(&command.name, |name| {
                    (api.Replicate)(
                        context,
                        name,
                        c"v".as_ptr(),
                        after_name.as_ptr(),
                        after_name.len(),
                    )
                });
            }
        }
        self.send(&reply);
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
            let is_ours = self.module.types.contains(&(api.ModuleTypeGetType)(key).addr());
            let found = match is_ours {
                true => Ok((api.ModuleTypeGetValue)(key).cast()),
                false if (api.KeyType)(key) == api::EMPTY_KEY => Ok(std::ptr::null_mut()),
                false => Err(WRONG_TYPE),
            };
            (api.CloseKey)(key);
            found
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
        unsafe {
            let key = (api.OpenKey)(self.context, self.strings[key], api::READ | api::WRITE);
            match value {
                Some(value) => {
                    let kind = std::ptr::with_exposed_provenance_mut(
                        self.module.types[value.type_number()],
                    );
                    (api.ModuleTypeSetValue)(key, kind, Box::into_raw(Box::new(value)).cast())
                }
                None => (api.DeleteKey)(key),
            };
            (api.CloseKey)(key);
        }
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        let (api, limit) = (api(), self.module.most_value_bytes);
        // What a primary has done must be repeated, whatever the limits are here.
        if bytes < LEAST_CHECKED.min(limit) || self.flags() & (api::REPLICATED | api::LOADING) != 0
        {
            return Ok(());
        } else if bytes > limit {
            return Err(past_limit(bytes, limit));
        }
        // SAFETY: the information is read by C strings, and then freed. A missing field is 0.
        let [used, most, installed] = unsafe {
            let info = (api.GetServerInfo)(self.context, c"memory".as_ptr());
            let names = [c"used_memory", c"maxmemory", c"total_system_memory"];
            let fields =
                names.map(|name| (api.ServerInfoGetFieldUnsigned)(info, name.as_ptr(), &mut 0));
            (api.FreeServerInfo)(self.context, info);
            fields
        };
        let kept = if self.flags() & api::EVICTS == 0 { used } else { 0 };
        if most > 0 && kept.saturating_add(bytes) > most {
            Err(error("OOM command not allowed when used memory > 'maxmemory'."))
        } else if installed > 0 && used.saturating_add(bytes) > installed {
            Err(error("ERR Insufficient memory: this needs more than the machine has"))
        } else {
            Ok(())
        }
    }
}
