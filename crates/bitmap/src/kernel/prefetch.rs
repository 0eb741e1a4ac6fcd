#![allow(unsafe_code)]

/// Asks the CPU to start loading the cache line `ahead` bytes after `place`, which may be anywhere.
#[inline(always)]
pub fn prefetch<T: ?Sized>(place: &T, ahead: usize) {
    let address = std::ptr::from_ref(place).cast::<i8>().wrapping_add(ahead);
    // SAFETY: a prefetch is a hint that never faults and changes nothing, whatever the address,
    // and every x86-64 CPU has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    // SAFETY: the same holds on AArch64.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
