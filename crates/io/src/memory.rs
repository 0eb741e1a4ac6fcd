use std::fs;
use std::path::Path;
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
        let limits = groups.iter().flatten().map(|it| it.total_memory).chain(inherited_limit());
        limits.fold(system.total_memory(), u64::min)
    });
    *ALLOWED / 2
}

/// The least limit of the process's version 2 control group and those above. `sysinfo` finds none
/// if the process's own group lacks the memory controller, though those above still bind it.
fn inherited_limit() -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(path).ok();
    let (groups, mounts) =
        (read("/proc/self/cgroup".as_ref())?, read("/proc/self/mountinfo".as_ref())?);
    let own = Path::new(groups.lines().find_map(|line| line.strip_prefix("0::"))?);
    let mut mount = mounts.lines().find(|line| line.contains(" - cgroup2 "))?.split(' ').skip(3);
    let (root, folder) = (mount.next()?, Path::new(mount.next()?));
    let limit = |group| read(&folder.join(group).join("memory.max"))?.trim().parse().ok();
    own.strip_prefix(root).ok()?.ancestors().filter_map(limit).min()
}
