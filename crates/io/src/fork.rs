//! Keeps a forked child from finding this crate's state locked by a thread that it does not have.

/// Other threads stay out of the state that they share until the result is dropped. A host that
/// forks holds it meanwhile, and drops it in both processes.
pub fn pause_for_fork() -> impl Sized {
    // These are computed once, under a lock.
    let _ = (crate::interrupt_flag(), crate::ending_flag());
    (crate::lock::claimed(), crate::cleanup::pending())
}
