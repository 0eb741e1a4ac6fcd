use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The default memory budget in bytes: half of what the machine allows or, if that is less, the
/// process's control group or one above it.
pub fn default_memory() -> u64 {
    static ALLOWED: LazyLock<u64> = LazyLock::new(|| {
        // A system that cannot tell its memory sets no limit.
        let Ok(mut system) = System::new() else { return u64::MAX };
        let own = Pid::from_u32(std::process::id());
        let (only_own, nothing) = (ProcessesToUpdate::Some(&[own]), ProcessRefreshKind::nothing());
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.refresh_processes_specifics(only_own, false, nothing.without_tasks());
        let groups =
            [system.process(own).and_then(|it| it.cgroup_limits()), system.cgroup_limits()];
        groups.iter().flatten().map(|it| it.total_memory).fold(system.total_memory(), u64::min)
    });
    *ALLOWED / 2
}
