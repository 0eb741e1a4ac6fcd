//! What the server calls to save, load, copy and free a value.

use std::ffi::{CStr, c_int, c_void};
use std::io::{self, BufWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::api::{Handle, TypeMethods, api, with_nul};
use crate::reply::{BAD_DATA, error};
use crate::{Result, Value, commands};

/// In RDB, a value's bytes are strings of up to this length, and then an empty one.
const PIECE_BYTES: usize = 1 << 20;
const ENCODING: c_int = 1;

/// Null if the name is taken.
pub fn register(context: Handle, name: &CStr) -> Handle {
    let methods = TypeMethods {
        version: 3,
        rdb_load,
        rdb_save,
        aof_rewrite,
        memory_usage,
        digest: 0,
        free,
        auxiliary: [0; 2],
        auxiliary_triggers: 0,
        free_effort,
        unlink: 0,
        copy,
        defragment: 0,
    };
    // SAFETY: the server copies the table.
    unsafe { (api().CreateDataType)(context, name.as_ptr(), ENCODING, &methods) }
}

fn borrow<'a>(value: *const c_void) -> &'a Value {
    // SAFETY: the server calls these functions only with values that this module has boxed.
    unsafe { &*value.cast() }
}

fn boxed(make: impl FnOnce() -> Result<Value>) -> Result<*mut c_void> {
    let value = catch_unwind(AssertUnwindSafe(make)).unwrap_or(Err(BAD_DATA))?;
    Ok(Box::into_raw(Box::new(value)).cast())
}

struct Pieces(Handle);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(PIECE_BYTES);
        // SAFETY: the stream is the one being saved to. The server notes its errors itself.
        unsafe { (api().SaveStringBuffer)(self.0, bytes.as_ptr(), length) };
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

extern "C" fn rdb_save(stream: Handle, value: *mut c_void) {
    let mut buffered = BufWriter::with_capacity(16 << 10, Pieces(stream));
    let _ = borrow(value).write_to(&mut buffered).and_then(|()| buffered.flush());
    let _ = Pieces(stream).write(&[]);
}

fn read_pieces(stream: Handle) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let mut length = 0;
        // SAFETY: a piece that is not null has that length, and is ours to free.
        let has_room = unsafe {
            let piece = (api().LoadStringBuffer)(stream, &mut length);
            if piece.is_null() {
                return Err(error("the value is cut short"));
            }
            let has_room = bytes
                .try_reserve(length)
                .map(|()| bytes.extend_from_slice(std::slice::from_raw_parts(piece, length)));
            (api().Free)(piece);
            has_room
        };
        has_room.or(Err(error("there is no memory for the value")))?;
        if length == 0 {
            return Ok(bytes);
        }
    }
}

extern "C" fn rdb_load(stream: Handle, encoding: c_int) -> *mut c_void {
    let loaded = boxed(|| match encoding {
        ENCODING => Value::from_bytes(&read_pieces(stream)?),
        _ => Err(format!(
            "the value has encoding {encoding}, and this bitsift reads {ENCODING}; upgrade bitsift"
        )
        .into()),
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

/// With 0, `UNLINK` frees the value on another thread.
extern "C" fn free_effort(_key: Handle, _value: *const c_void) -> usize {
    0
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
