//! The calls of the server's module API that this module uses.

use std::ffi::{CStr, c_char, c_int, c_long, c_longlong, c_uint, c_void};
use std::sync::OnceLock;

/// Any of the server's own objects: a context, a string, a key, a type, or an RDB or AOF stream.
pub type Handle = *mut c_void;
pub type CommandFunction = extern "C" fn(Handle, *const Handle, c_int) -> c_int;

pub const OK: c_int = 0;
pub const FAILED: c_int = 1;
pub const READ: c_int = 1;
pub const WRITE: c_int = 2;
pub const EMPTY_KEY: c_int = 0;
pub const NO_EXPIRY: c_longlong = -1;
/// Module options.
pub const HANDLES_IO_ERRORS: c_int = 1;
pub const HANDLES_ASYNC_LOAD: c_int = 1 << 2;
/// Valkey's alone.
pub const HANDLES_SLOT_MIGRATION: c_int = 1 << 5;
/// Context flags.
pub const REPLICA: c_int = 1 << 3;
pub const EVICTS: c_int = 1 << 9;
/// Over three quarters of `maxmemory` are in use.
pub const NEARLY_FULL: c_int = 1 << 11;
pub const REPLICATED: c_int = 1 << 12;
pub const LOADING: c_int = 1 << 13;
pub const RESP3: c_int = 1 << 22;
pub const ASYNC_LOADING: c_int = 1 << 23;

/// Version 3 of the server's table.
#[repr(C)]
pub struct TypeMethods {
    pub version: u64,
    pub rdb_load: extern "C" fn(Handle, c_int) -> *mut c_void,
    pub rdb_save: extern "C" fn(Handle, *mut c_void),
    pub aof_rewrite: extern "C" fn(Handle, Handle, *mut c_void),
    pub memory_usage: extern "C" fn(*const c_void) -> usize,
    pub digest: extern "C" fn(Handle, *mut c_void),
    pub free: extern "C" fn(*mut c_void),
    pub auxiliary: [usize; 2],
    pub auxiliary_triggers: c_int,
    pub free_effort: extern "C" fn(Handle, *const c_void) -> usize,
    pub unlink: usize,
    pub copy: extern "C" fn(Handle, Handle, *const c_void) -> *mut c_void,
    pub defragment: usize,
}

/// Version 1 of the server's description of a command. What is 0 stays as it is.
#[repr(C)]
pub struct CommandInfo {
    pub version: &'static InfoVersion,
    pub texts: [usize; 5],
    /// With the name; if negative, at least so many.
    pub arity: c_int,
    /// Up to one that is all zeros.
    pub key_specs: *const KeySpec,
    pub arguments: usize,
}

/// The version, and the sizes of a history entry, a key spec and an argument.
#[repr(C)]
pub struct InfoVersion(pub c_int, pub [usize; 3]);

/// Where some keys of a command are, and what it does to them.
#[repr(C)]
#[derive(Default)]
pub struct KeySpec {
    pub notes: usize,
    pub flags: u64,
    pub begin_search_type: c_int,
    pub begin_search: BeginSearch,
    pub find_keys_type: c_int,
    pub find_keys: [c_int; 3],
}

/// The server's union, as its search by index uses it.
#[repr(C)]
#[derive(Default)]
pub struct BeginSearch {
    pub index: c_int,
    pub unused: usize,
}

macro_rules! api {
    (required { $($name:ident: $call:ty,)* } optional { $($newer:ident: $newer_call:ty,)* }) => {
        /// Named as the server names them, after `RedisModule_`.
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: $call,)*
            $(pub $newer: Option<$newer_call>,)*
        }

        impl Api {
            /// # Safety
            /// `context` is what the server gave `RedisModule_OnLoad`.
            unsafe fn find(context: Handle) -> Option<Api> {
                // SAFETY: the caller's promise; each type is that of the call of its name.
                unsafe {
                    Some(Api {
                        $($name: find(context, concat!("RedisModule_", stringify!($name), "\0"))?,)*
                        $($newer: find(context, concat!("RedisModule_", stringify!($newer), "\0")),)*
                    })
                }
            }
        }
    };
}

api! {
    required {
        SetModuleAttribs: unsafe extern "C" fn(Handle, *const c_char, c_int, c_int),
        IsModuleNameBusy: unsafe extern "C" fn(*const c_char) -> c_int,
        SetModuleOptions: unsafe extern "C" fn(Handle, c_int),
        Log: unsafe extern "C" fn(Handle, *const c_char, *const c_char, ...),
        TryAlloc: unsafe extern "C" fn(usize) -> *mut u8,
        Free: unsafe extern "C" fn(*mut u8),

        CreateCommand: unsafe extern "C" fn(Handle, *const c_char, CommandFunction, *const c_char, c_int, c_int, c_int) -> c_int,
        GetCommand: unsafe extern "C" fn(Handle, *const c_char) -> Handle,
        GetCommandKeys: unsafe extern "C" fn(Handle, *const Handle, c_int, *mut c_int) -> *mut c_int,
        CreateString: unsafe extern "C" fn(Handle, *const u8, usize) -> Handle,
        FreeString: unsafe extern "C" fn(Handle, Handle),
        SetCommandInfo: unsafe extern "C" fn(Handle, *const CommandInfo) -> c_int,

        GetContextFlags: unsafe extern "C" fn(Handle) -> c_int,
        IsKeysPositionRequest: unsafe extern "C" fn(Handle) -> c_int,
        KeyAtPosWithFlags: unsafe extern "C" fn(Handle, c_int, c_int),
        StringPtrLen: unsafe extern "C" fn(Handle, *mut usize) -> *const u8,
        ReplicateVerbatim: unsafe extern "C" fn(Handle) -> c_int,
        Replicate: unsafe extern "C" fn(Handle, *const c_char, *const c_char, ...) -> c_int,
        GetServerInfo: unsafe extern "C" fn(Handle, *const c_char) -> Handle,
        ServerInfoGetFieldUnsigned: unsafe extern "C" fn(Handle, *const c_char, *mut c_int) -> u64,
        FreeServerInfo: unsafe extern "C" fn(Handle, Handle),

        OpenKey: unsafe extern "C" fn(Handle, Handle, c_int) -> Handle,
        CloseKey: unsafe extern "C" fn(Handle),
        DeleteKey: unsafe extern "C" fn(Handle) -> c_int,
        KeyType: unsafe extern "C" fn(Handle) -> c_int,
        GetAbsExpire: unsafe extern "C" fn(Handle) -> c_longlong,
        SetAbsExpire: unsafe extern "C" fn(Handle, c_longlong) -> c_int,
        ModuleTypeGetType: unsafe extern "C" fn(Handle) -> Handle,
        ModuleTypeGetValue: unsafe extern "C" fn(Handle) -> *mut c_void,
        ModuleTypeSetValue: unsafe extern "C" fn(Handle, Handle, *mut c_void) -> c_int,

        ReplyWithNull: unsafe extern "C" fn(Handle) -> c_int,
        ReplyWithSimpleString: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
        ReplyWithError: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
        ReplyWithBool: unsafe extern "C" fn(Handle, c_int) -> c_int,
        ReplyWithLongLong: unsafe extern "C" fn(Handle, c_longlong) -> c_int,
        ReplyWithDouble: unsafe extern "C" fn(Handle, f64) -> c_int,
        ReplyWithStringBuffer: unsafe extern "C" fn(Handle, *const u8, usize) -> c_int,
        ReplyWithArray: unsafe extern "C" fn(Handle, c_long) -> c_int,
        ReplyWithMap: unsafe extern "C" fn(Handle, c_long) -> c_int,

        CreateDataType: unsafe extern "C" fn(Handle, *const c_char, c_int, *const TypeMethods) -> Handle,
        SaveStringBuffer: unsafe extern "C" fn(Handle, *const u8, usize),
        LoadStringBuffer: unsafe extern "C" fn(Handle, *mut usize) -> *mut u8,
        SaveUnsigned: unsafe extern "C" fn(Handle, u64),
        LoadUnsigned: unsafe extern "C" fn(Handle) -> u64,
        SaveDouble: unsafe extern "C" fn(Handle, f64),
        LoadDouble: unsafe extern "C" fn(Handle) -> f64,
        IsIOError: unsafe extern "C" fn(Handle) -> c_int,
        GetKeyNameFromIO: unsafe extern "C" fn(Handle) -> Handle,
        LogIOError: unsafe extern "C" fn(Handle, *const c_char, *const c_char, ...),
        DigestAddStringBuffer: unsafe extern "C" fn(Handle, *const u8, usize),
        DigestEndSequence: unsafe extern "C" fn(Handle),
        EmitAOF: unsafe extern "C" fn(Handle, *const c_char, *const c_char, ...),
    }
    optional {
        MustObeyClient: unsafe extern "C" fn(Handle) -> c_int,
        ClusterKeySlot: unsafe extern "C" fn(Handle) -> c_uint,
        ClusterCanAccessKeysInSlot: unsafe extern "C" fn(c_int) -> c_int,
        AddACLCategory: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
        SetCommandACLCategories: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
    }
}

/// # Safety
/// `context` is the server's, `name` ends with a NUL, and `F` is the type of the call of that name.
unsafe fn find<F: Copy>(context: Handle, name: &str) -> Option<F> {
    let mut found = None;
    // SAFETY: a context begins with the server's lookup, which writes one function pointer or nothing.
    unsafe {
        let look_up = *context.cast::<unsafe extern "C" fn(*const u8, *mut Option<F>) -> c_int>();
        look_up(name.as_ptr(), &mut found);
    }
    found
}

/// Unset in a program that is no server.
pub static API: OnceLock<Api> = OnceLock::new();

/// `None` on a server before version 7. It allocates nothing.
///
/// # Safety
/// `context` is what the server gave `RedisModule_OnLoad`.
pub unsafe fn bind(context: Handle) -> Option<&'static Api> {
    // SAFETY: the caller's promise.
    unsafe { Api::find(context) }.map(|found| API.get_or_init(|| found))
}

/// # Safety
/// `context` is what the server gave `RedisModule_OnLoad`.
pub unsafe fn is_valkey(context: Handle) -> bool {
    // SAFETY: the caller's promise; what is found is never called.
    unsafe { find::<extern "C" fn()>(context, "ValkeyModule_SetModuleOptions\0") }.is_some()
}

/// The context flags that describe the server, and no client.
pub fn server_flags() -> c_int {
    // SAFETY: this call takes a null context.
    unsafe { (api().GetContextFlags)(std::ptr::null_mut()) }
}

#[inline]
pub fn api() -> &'static Api {
    API.get().expect("the server calls nothing before it has loaded the module")
}

/// # Safety
/// `string` is one of the server's, and lives for `'a`.
#[inline]
pub unsafe fn bytes_of<'a>(string: Handle) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: the server returns the string's bytes and their number.
    unsafe { std::slice::from_raw_parts((api().StringPtrLen)(string, &mut length), length) }
}

/// Calls `take` with `text` and a NUL. A short one allocates nothing.
pub fn with_nul<T>(text: &str, take: impl FnOnce(*const c_char) -> T) -> T {
    let bytes: smallvec::SmallVec<[u8; 64]> = text.bytes().chain([0]).collect();
    take(bytes.as_ptr().cast())
}

/// `context` may be null.
pub fn warn(context: Handle, text: &str) {
    const LEVEL: &CStr = c"warning";
    // SAFETY: the format takes one C string.
    with_nul(text, |text| unsafe { (api().Log)(context, LEVEL.as_ptr(), c"%s".as_ptr(), text) });
}
