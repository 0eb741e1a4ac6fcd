/// Runs a step of a recursion over a tree, on a larger stack if little is left.
pub(crate) fn deeper<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 4 << 20, step)
}
