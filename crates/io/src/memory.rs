use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, System};

/// The default memory budget in bytes: half of what the machine or its container allows.
pub fn default_memory() -> u64 {
    static ALLOWED: LazyLock<u64> = LazyLock::new(|| {
        // A system that cannot tell its memory sets no limit.
        let Ok(mut system) = System::new() else { return u64::MAX };
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    *ALLOWED / 2
}
