//! Half-written files are cleared away when their work ends, or when a signal ends the process.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock};

type Action = Arc<dyn Fn() + Send + Sync>;

/// Oldest first.
static PENDING: Mutex<Vec<Action>> = Mutex::new(Vec::new());
/// Each [`whole_step`] shares it, and the end of the process takes it for good.
static STEPS: RwLock<()> = RwLock::new(());
static ENDING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static IS_IN_STEP: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn pending() -> MutexGuard<'static, Vec<Action>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An action that runs when this is dropped, or in [`clean_up_for_exit`] if that comes first.
pub struct Cleanup(Action);

impl Cleanup {
    /// Make it in the same [`whole_step`] as what `action` removes.
    pub fn new(action: impl Fn() + Send + Sync + 'static) -> Cleanup {
        let action: Action = Arc::new(action);
        pending().push(action.clone());
        Cleanup(action)
    }

    /// The action will not run. Says whether it would have.
    pub fn dismiss(&self) -> bool {
        pending().extract_if(.., |action| Arc::ptr_eq(action, &self.0)).count() > 0
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        whole_step(|| self.dismiss().then(&*self.0));
    }
}

impl std::fmt::Debug for Cleanup {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Cleanup")
    }
}

/// Runs `step`, which makes, renames or removes files, wholly before [`clean_up_for_exit`] or never.
pub fn whole_step<T>(step: impl FnOnce() -> T) -> T {
    struct Inside;
    impl Drop for Inside {
        fn drop(&mut self) {
            IS_IN_STEP.set(false);
        }
    }
    if IS_IN_STEP.get() {
        return step();
    }
    while ENDING.load(Ordering::SeqCst) {
        std::thread::park();
    }
    let _held = (STEPS.read().unwrap_or_else(PoisonError::into_inner), Inside);
    IS_IN_STEP.set(true);
    step()
}

/// A flag for a signal handler to set, after which [`clean_up_for_exit`] must be called. No step
/// begins once it is set, so input that the same Ctrl-C cut short is never published as whole.
pub fn ending_flag() -> Arc<AtomicBool> {
    ENDING.clone()
}

/// Waits for the steps under way and runs every [`Cleanup`]. The caller then ends the process.
pub fn clean_up_for_exit() {
    std::mem::forget(STEPS.write());
    IS_IN_STEP.set(true);
    let actions = std::mem::take(&mut *pending());
    actions.iter().rev().for_each(|action| action());
}
