#![allow(unsafe_code)]

/// As [`Vec::with_capacity`]. Where the system has huge pages a large one gets them, and fills sooner.
pub fn vec_in_huge_pages<T>(capacity: usize) -> Vec<T> {
    let mut empty = Vec::with_capacity(capacity);
    prefer_huge_pages(empty.spare_capacity_mut());
    empty
}

/// As [`Vec::resize`], for a table that is read at random: where the system has huge pages, a large
/// one gets them.
pub fn resize_in_huge_pages<T: Clone>(table: &mut Vec<T>, length: usize, value: T) {
    if length > table.capacity() {
        let mut larger = vec_in_huge_pages(length.max(2 * table.capacity()));
        larger.append(table);
        *table = larger;
    }
    table.resize(length, value);
}

/// For memory that has not been written yet. On small pages, each random access to a large
/// structure would also miss in the page tables.
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<std::ffi::c_void>();
    let skipped = start.addr().next_multiple_of(HUGE) - start.addr();
    let (start, length) = (
        start.wrapping_byte_add(skipped),
        size_of_val(memory).saturating_sub(skipped) / HUGE * HUGE,
    );
    #[cfg(target_os = "linux")]
    if length > 0 {
        // SAFETY: the range is within `memory`, and this advice changes no content.
        let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxHugepage) };
    }
    let _ = (start, length);
}
