//! Tunes the system's allocator.

/// glibc gives threads up to eight arenas for each core, and each keeps what was freed in it. With a
/// thread for each client, that would take a server well past its memory budget.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn limit_arenas(most: usize) {
    // SAFETY: the call takes no pointer, and may be made at any time.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, most.try_into().unwrap_or(libc::c_int::MAX)) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn limit_arenas(_: usize) {}
