//! What Linux says about this machine and this process.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::cgroup;
use super::procfs::{bytes_field, field, read};
use crate::domain::machine::Host;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn describe() -> Host {
    Host {
        name: read("/proc/sys/kernel/hostname"),
        system: read("/proc/sys/kernel/osrelease").map(|release| format!("Linux {release}")),
        cpu: field("/proc/cpuinfo", "model name"),
        cores: cores(),
        memory: bytes_field("/proc/meminfo", "MemTotal"),
        on_battery: on_battery(Path::new("/sys/class/power_supply")),
    }
}

/// Whether a battery is discharging. It is `None` on a machine without a battery.
fn on_battery(power_supplies: &Path) -> Option<bool> {
    let mut is_discharging = None;
    for supply in fs::read_dir(power_supplies).ok()?.flatten() {
        let property = |name| read(supply.path().join(name)).unwrap_or_default();
        // The battery of a mouse or a keyboard has the scope `Device`.
        if property("type") != "Battery" || property("scope") == "Device" {
            continue;
        }
        if property("status") == "Discharging" {
            return Some(true);
        }
        is_discharging = Some(false);
    }
    is_discharging
}

/// What a process could allocate before the kernel, or its container, would kill it.
pub fn available_memory() -> Option<u64> {
    let on_host = bytes_field("/proc/meminfo", "MemAvailable");
    on_host.into_iter().chain(cgroup::free_memory()).min()
}

/// Whether other programs are leaving fewer than this many cores free, right now.
pub fn is_crowded(cores_wanted: u64) -> bool {
    if lacks_free_cores(cores_wanted) != Some(true) {
        return false;
    }
    // Check twice, so that a thread that ran for only a moment does not count.
    std::thread::sleep(Duration::from_micros(500));
    lacks_free_cores(cores_wanted) == Some(true)
}

/// Compares the running threads with the cores. Both are the whole host's, in a container too.
fn lacks_free_cores(cores_wanted: u64) -> Option<bool> {
    // In "0.20 0.18 0.12 2/80 11206", 2 threads are running. The caller is one of them.
    let running: u64 = read("/proc/loadavg")?.split([' ', '/']).nth(3)?.parse().ok()?;
    let other_threads = running.saturating_sub(1);
    let online = online_cores()?;
    Some(other_threads + cores_wanted.min(online) > online)
}

fn online_cores() -> Option<u64> {
    // rustix counts only the cores that this process may use.
    // SAFETY: the call takes no pointer.
    let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    count.try_into().ok()
}

pub fn peak_resident_set() -> Option<u64> {
    bytes_field("/proc/self/status", "VmHWM")
}

/// Lowers the peak resident set to the present one. Returns whether the kernel allowed it.
pub fn reset_peak_resident_set() -> bool {
    fs::write("/proc/self/clear_refs", "5").is_ok()
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_discharging_system_battery_counts() {
        let root = tempfile::tempdir().unwrap();
        let add_supply = |name: &str, files: &[(&str, &str)]| {
            fs::create_dir_all(root.path().join(name)).unwrap();
            for (file, text) in files {
                fs::write(root.path().join(name).join(file), format!("{text}\n")).unwrap();
            }
        };
        add_supply("mouse", &[("type", "Battery"), ("scope", "Device"), ("status", "Discharging")]);
        assert_eq!(on_battery(root.path()), None);
        add_supply("BAT0", &[("type", "Battery"), ("status", "Charging")]);
        assert_eq!(on_battery(root.path()), Some(false));
        add_supply("BAT0", &[("status", "Discharging")]);
        assert_eq!(on_battery(root.path()), Some(true));
    }
}
