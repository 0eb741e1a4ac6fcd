use std::cell::Cell;
use std::sync::LazyLock;

/// An instruction set that the kernels can run on.
///
/// The best one that the CPU has is picked at run time. The environment variable `BITSIFT_SIMD`
/// holds a process to a lower one, by [name](Self::name). Results never depend on the level.
///
/// ```
/// use bitsift_bitmap::{Level, kernel};
///
/// for level in Level::supported() {
///     assert_eq!(level.run(|| kernel::count(&[0b1011; 100])), 300);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Level {
    name: &'static str,
    token: fearless_simd::Level,
}

static DEFAULT: LazyLock<Level> = LazyLock::new(|| {
    let supported = Level::supported();
    let wanted = std::env::var("BITSIFT_SIMD").unwrap_or_default();
    let named = supported.iter().find(|level| level.name.eq_ignore_ascii_case(&wanted));
    *named.unwrap_or(&supported[0])
});

thread_local! {
    static ACTIVE: Cell<Option<Level>> = const { Cell::new(None) };
}

impl Level {
    /// The level that kernels called on this thread use.
    #[inline]
    pub fn active() -> Level {
        ACTIVE.get().unwrap_or_else(Self::activate_default)
    }

    #[cold]
    fn activate_default() -> Level {
        ACTIVE.set(Some(*DEFAULT));
        *DEFAULT
    }

    /// Every level that this CPU can run, best first.
    pub fn supported() -> Vec<Level> {
        use fearless_simd::Level as Token;
        #[allow(unused_variables, reason = "other CPUs have only the scalar level")]
        let best = Token::new();
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", best.as_avx512().map(Token::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", best.as_avx2().map(Token::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("sse4.2", best.as_sse4_2().map(Token::Sse4_2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", best.as_neon().map(Token::Neon)),
            ("scalar", Some(Token::fallback())),
        ];
        levels.into_iter().filter_map(|(name, token)| Some(Level { name, token: token? })).collect()
    }

    /// One of `avx512`, `avx2`, `sse4.2`, `neon` and `scalar`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Calls `work` with this level active on the current thread.
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let before = ACTIVE.replace(Some(self));
        let result = work();
        ACTIVE.set(before);
        result
    }

    /// The token that `fearless_simd::dispatch!` takes, for kernels in other crates.
    #[inline]
    pub fn token(self) -> fearless_simd::Level {
        self.token
    }
}
