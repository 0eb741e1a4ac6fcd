//! What the server calls to save, load, digest, copy and free a value.

use std::ffi::{CStr, c_int, c_void};
use std::io::{self, BufWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::MODULE;
use super::api::{self, Handle, TypeMethods, api, with_nul};
use super::stream::Stream;
use crate::reply::{BAD_DATA, error};
use crate::values::redis_bloom::{self, fields::Source};
use crate::{Layout, Result, Value, commands};

/// In RDB, a value's bytes are strings of up to this length, and then an empty one.
const PIECE_BYTES: usize = 1 << 20;
const ENCODING: c_int = 1;

type Load = extern "C" fn(Handle, c_int) -> *mut c_void;
type Save = extern "C" fn(Handle, *mut c_void);

/// Adds one of bitsift's types, which can hold a value of either layout. Null if the name is taken.
pub fn register(context: Handle, name: &CStr) -> Handle {
    register_with(context, name, ENCODING, rdb_load, rdb_save)
}

/// The same for the type of this number in [`redis_bloom::TYPES`], which holds only that layout.
pub fn register_redis_bloom(context: Handle, number: usize) -> Handle {
    let loads: [Load; 4] = [
        load_redis_bloom::<0>,
        load_redis_bloom::<1>,
        load_redis_bloom::<2>,
        load_redis_bloom::<3>,
    ];
    let redis_bloom::Type { name, encoding, .. } = redis_bloom::TYPES[number];
    register_with(context, name, encoding as c_int, loads[number], save_redis_bloom)
}

fn register_with(
    context: Handle,
    name: &CStr,
    encoding: c_int,
    rdb_load: Load,
    rdb_save: Save,
) -> Handle {
    let methods = TypeMethods {
        version: 3,
        rdb_load,
        rdb_save,
        aof_rewrite,
        memory_usage,
        digest,
        free,
        auxiliary: [0; 2],
        auxiliary_triggers: 0,
        free_effort,
        unlink: 0,
        copy,
        defragment: 0,
    };
    // SAFETY: the server copies the table.
    unsafe { (api().CreateDataType)(context, name.as_ptr(), encoding, &methods) }
}

fn borrow<'a>(value: *const c_void) -> &'a Value {
    // SAFETY: the server calls these functions only with values that this module has boxed.
    unsafe { &*value.cast() }
}

fn boxed(make: impl FnOnce() -> Result<Value>) -> Result<*mut c_void> {
    let value = catch_unwind(AssertUnwindSafe(make)).unwrap_or(Err(BAD_DATA))?;
    Ok(Box::into_raw(Box::new(value)).cast())
}

/// An RDB stream or a digest, and the call that adds a string to it.
struct Pieces(Handle, unsafe extern "C" fn(Handle, *const u8, usize));

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(PIECE_BYTES);
        // SAFETY: the call is the one for this handle. The server notes its errors itself.
        unsafe { self.1(self.0, bytes.as_ptr(), length) };
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

extern "C" fn rdb_save(stream: Handle, value: *mut c_void) {
    let mut buffered = BufWriter::with_capacity(16 << 10, Pieces(stream, api().SaveStringBuffer));
    let _ = borrow(value).write_to(&mut buffered).and_then(|()| buffered.flush());
    let _ = buffered.get_mut().write(&[]);
}

extern "C" fn save_redis_bloom(stream: Handle, value: *mut c_void) {
    let _ = borrow(value).write_fields(&mut Stream::new(stream));
}

extern "C" fn digest(digest: Handle, value: *mut c_void) {
    let mut buffered = BufWriter::new(Pieces(digest, api().DigestAddStringBuffer));
    let _ = borrow(value).write_canonical_to(&mut buffered).and_then(|()| buffered.flush());
    // SAFETY: the digest is the one being computed.
    unsafe { (api().DigestEndSequence)(digest) }
}

fn read_pieces(stream: &mut Stream) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let piece @ [_, ..] = stream.string()? {
        bytes.try_reserve(piece.len()).or(Err(error("there is no memory for the value")))?;
        bytes.extend_from_slice(piece);
    }
    Ok(bytes)
}

/// Whether a `RESTORE` comes from a primary, or from Redis's atomic import of a slot, which goes on
/// after an error.
fn is_replayed(stream: Handle) -> bool {
    let api = api();
    let is_imported =
        api.ClusterKeySlot.zip(api.ClusterCanAccessKeysInSlot).is_some_and(|(slot_of, owns)| {
            // SAFETY: the stream is being read, and its key is null or one of the server's strings.
            unsafe {
                let key = (api.GetKeyNameFromIO)(stream);
                !key.is_null() && owns(slot_of(key) as c_int) == 0
            }
        });
    is_imported || api::server_flags() & api::REPLICA != 0
}

extern "C" fn rdb_load(stream: Handle, encoding: c_int) -> *mut c_void {
    load(stream, Layout::Bitsift, |stream| match encoding {
        ENCODING => Value::from_bytes(&read_pieces(stream)?),
        _ => Err(format!(
            "the value has encoding {encoding}, and this bitsift reads {ENCODING}; upgrade bitsift"
        )
        .into()),
    })
}

extern "C" fn load_redis_bloom<const TYPE: usize>(stream: Handle, encoding: c_int) -> *mut c_void {
    load(stream, Layout::RedisBloom, |stream| Value::read_fields(TYPE, encoding as u64, stream))
}

/// Null, with a line in the log, if what `writer` has stored is refused.
fn load(
    stream: Handle,
    writer: Layout,
    read: impl FnOnce(&mut Stream) -> Result<Value>,
) -> *mut c_void {
    let loaded = boxed(|| {
        let (module, value) = (MODULE.get().ok_or(BAD_DATA)?, read(&mut Stream::new(stream))?);
        let is_replayed = is_replayed(stream);
        module.families.admit(value.family(), is_replayed)?;
        module.layouts.note(&value);
        if is_replayed || api::server_flags() & api::LOADING != 0 {
            module.layouts.note_replayed(&value, writer);
        }
        Ok(value)
    });
    loaded.unwrap_or_else(|problem| {
        // SAFETY: the format takes one C string.
        with_nul(&problem.0, |text| unsafe {
            (api().LogIOError)(stream, c"warning".as_ptr(), c"%s".as_ptr(), text)
        });
        std::ptr::null_mut()
    })
}

extern "C" fn aof_rewrite(stream: Handle, key: Handle, value: *mut c_void) {
    let bytes = borrow(value).to_bytes();
    // SAFETY: the format "sb" takes a string, and then bytes and their number.
    with_nul(commands::LOAD, |name| unsafe {
        (api().EmitAOF)(stream, name, c"sb".as_ptr(), key, bytes.as_ptr(), bytes.len())
    });
}

extern "C" fn memory_usage(value: *const c_void) -> usize {
    borrow(value).memory()
}

/// With 0 the server frees the value on another thread, and with 1 at once.
///
/// Eviction does not see what another thread is about to free, and would go on to other keys. So
/// where it may be near, even a large value is freed at once.
extern "C" fn free_effort(_key: Handle, value: *const c_void) -> usize {
    const MAY_EVICT: c_int = api::EVICTS | api::NEARLY_FULL;
    if borrow(value).is_slow_to_free() && api::server_flags() & MAY_EVICT != MAY_EVICT {
        0
    } else {
        1
    }
}

extern "C" fn free(value: *mut c_void) {
    // SAFETY: this module boxed it, and the server is done with it.
    drop(unsafe { Box::from_raw(value.cast::<Value>()) });
}

extern "C" fn copy(_from: Handle, _to: Handle, value: *const c_void) -> *mut c_void {
    let (value, mut bytes) = (borrow(value), Vec::new());
    let copied = boxed(|| {
        bytes
            .try_reserve(value.memory() + 4096)
            .ok()
            .and_then(|()| value.write_to(&mut bytes).ok())
            .ok_or(BAD_DATA)?;
        Value::from_bytes(&bytes)
    });
    copied.unwrap_or(std::ptr::null_mut())
}
