//! What Linux says about this machine and this process.

use std::fs;
use std::io::Read;
use std::path::Path;

use crate::domain::machine::Host;

fn read(path: impl AsRef<Path>) -> Option<String> {
    // These files claim to be empty, so without room they would be read a few bytes at a time.
    let mut text = String::with_capacity(4096);
    fs::File::open(path).ok()?.read_to_string(&mut text).ok()?;
    Some(text.trim().to_owned())
}

/// The value of a `key: value` line.
fn field(path: &str, key: &str) -> Option<String> {
    read(path)?.lines().find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == key).then(|| value.trim().to_owned())
    })
}

pub(super) fn bytes_field(path: &str, key: &str) -> Option<u64> {
    Some(field(path, key)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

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

/// Absent on a machine without a battery. A mouse's battery has the scope `Device`.
fn on_battery(supplies: &Path) -> Option<bool> {
    let is = |supply: &Path, file, value| read(supply.join(file)).as_deref() == Some(value);
    let paths = fs::read_dir(supplies).ok()?.flatten().map(|entry| entry.path());
    paths
        .filter(|supply| is(supply, "type", "Battery") && !is(supply, "scope", "Device"))
        .map(|battery| is(&battery, "status", "Discharging"))
        .max()
}

/// What a process could allocate before the kernel, or its container, would kill it.
pub fn available_memory() -> Option<u64> {
    let groups = read("/proc/self/cgroup").unwrap_or_default();
    let group = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let limits = Path::new(group).ancestors().filter_map(|group| {
        read(format!("/sys/fs/cgroup{}/memory.max", group.display()))?.parse().ok()
    });
    limits.chain(bytes_field("/proc/meminfo", "MemAvailable")).min()
}

/// Whether other programs are leaving fewer than this many cores free, right now.
pub fn is_crowded(cores_wanted: u64) -> bool {
    let look = || {
        // Both counts are the whole host's, in a container too. The caller is one of those running.
        let running: u64 = read("/proc/loadavg")?.split([' ', '/']).nth(3)?.parse().ok()?;
        let online = super::online_cores()?;
        Some(running.saturating_sub(1) + cores_wanted.min(online) > online)
    };
    // A thread that is only passing through is gone at the second look.
    look() == Some(true) && {
        std::thread::sleep(std::time::Duration::from_micros(500));
        look() == Some(true)
    }
}

pub fn peak_resident_set() -> Option<u64> {
    bytes_field("/proc/self/status", "VmHWM")
}

/// Restarts the peak resident set from the present one, where the kernel allows it.
pub fn reset_peak_resident_set() -> bool {
    fs::write("/proc/self/clear_refs", "5").is_ok()
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_discharging_system_battery_counts() {
        let root = tempfile::tempdir().unwrap();
        let supply = |name: &str, files: &[(&str, &str)]| {
            fs::create_dir_all(root.path().join(name)).unwrap();
            for (file, text) in files {
                fs::write(root.path().join(name).join(file), format!("{text}\n")).unwrap();
            }
        };
        supply("mouse", &[("type", "Battery"), ("scope", "Device"), ("status", "Discharging")]);
        assert_eq!(on_battery(root.path()), None);
        supply("BAT0", &[("type", "Battery"), ("status", "Charging")]);
        assert_eq!(on_battery(root.path()), Some(false));
        supply("BAT0", &[("status", "Discharging")]);
        assert_eq!(on_battery(root.path()), Some(true));
    }
}
