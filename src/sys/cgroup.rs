//! How much memory this process's control groups have left, as in a container or a Slurm job.

use std::path::Path;

use super::procfs::read;

/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 62;

/// The memory controller's files differ between the two versions of cgroups.
#[derive(Clone, Copy)]
enum Version {
    V1,
    V2,
}

/// The least that any of this process's groups has left. Absent if none of them has a limit.
pub fn free_memory() -> Option<u64> {
    free_memory_in(Path::new("/sys/fs/cgroup"), &read("/proc/self/cgroup")?)
}

/// `membership` has a line such as `4:memory:/docker/1a2b` for each hierarchy.
fn free_memory_in(mount: &Path, membership: &str) -> Option<u64> {
    let mut free = Vec::new();
    for line in membership.lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let controllers = fields.next()?;
        let own_group = Path::new(fields.next()?.trim_start_matches('/'));
        let (version, root) = if controllers.is_empty() {
            (Version::V2, mount.to_owned())
        } else if controllers.split(',').any(|controller| controller == "memory") {
            (Version::V1, mount.join(controllers))
        } else {
            continue;
        };
        // A container may have its own group mounted as the root, and no folder for the others.
        for group in own_group.ancestors() {
            let folder = root.join(group);
            match version.limit(&folder) {
                Some(limit) if limit < UNLIMITED => {
                    free.push(limit.saturating_sub(version.unreclaimable(&folder)));
                }
                // This figure covers the group's parents too.
                Some(_) if matches!(version, Version::V1) => break,
                _ => {}
            }
        }
    }
    free.into_iter().min()
}

impl Version {
    /// In version 1 it includes the limits of the parents, which a container cannot see.
    fn limit(self, group: &Path) -> Option<u64> {
        match self {
            Self::V1 => {
                let own_limit = number_in(&group.join("memory.limit_in_bytes"))?;
                let stat = read(group.join("memory.stat")).unwrap_or_default();
                let inherited = counter(&stat, "hierarchical_memory_limit");
                Some(own_limit.min(inherited.unwrap_or(u64::MAX)))
            }
            Self::V2 => number_in(&group.join("memory.max")),
        }
    }

    /// What the group and its children use, less the page cache, which the kernel would give up.
    /// The files of a tmpfs are not among those counters.
    fn unreclaimable(self, group: &Path) -> u64 {
        let (usage_file, cache_counters) = match self {
            Self::V1 => ("memory.usage_in_bytes", ["total_active_file", "total_inactive_file"]),
            Self::V2 => ("memory.current", ["active_file", "inactive_file"]),
        };
        let usage = number_in(&group.join(usage_file)).unwrap_or(0);
        let stat = read(group.join("memory.stat")).unwrap_or_default();
        let page_cache: u64 = cache_counters.iter().filter_map(|name| counter(&stat, name)).sum();
        usage.saturating_sub(page_cache)
    }
}

fn number_in(file: &Path) -> Option<u64> {
    read(file)?.parse().ok()
}

/// The value of a `name 123` line of `memory.stat`.
fn counter(stat: &str, name: &str) -> Option<u64> {
    stat.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use std::fs;

    use super::*;

    fn free_with(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        free_memory_in(mount.path(), membership)
    }

    #[test]
    fn present_use_counts_but_the_page_cache_does_not() {
        let files = [
            ("memory.max", "1000"),
            ("memory.current", "900"),
            ("memory.stat", "anon 500\nfile 400\nshmem 100\ninactive_file 200\nactive_file 100"),
        ];
        assert_eq!(free_with("0::/", &files), Some(400));
    }

    #[test]
    fn a_parent_with_a_higher_limit_can_have_less_left() {
        let files = [
            ("pod/memory.max", "5000"),
            ("pod/memory.current", "4900"),
            ("pod/job/memory.max", "1000"),
            ("pod/job/memory.current", "200"),
            ("pod/job/step/memory.max", "max"),
        ];
        assert_eq!(free_with("0::/pod/job/step", &files), Some(100));
    }

    #[test]
    fn version_1_finds_a_container_whose_group_is_the_root_and_its_hidden_parent() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/memory.usage_in_bytes", "700"),
            (
                "memory/memory.stat",
                "inactive_file 1\nhierarchical_memory_limit 1000\ntotal_inactive_file 300",
            ),
        ];
        let membership = "5:cpu,cpuacct:/docker/1a\n4:memory:/docker/1a\n0::/";
        assert_eq!(free_with(membership, &files), Some(600));
    }

    #[test]
    fn a_group_over_its_limit_has_nothing_left_and_one_without_a_limit_has_no_figure() {
        assert_eq!(free_with("0::/", &[("memory.max", "10"), ("memory.current", "11")]), Some(0));
        assert_eq!(free_with("0::/", &[("memory.max", "max"), ("memory.current", "11")]), None);
        let unlimited = [("memory/memory.limit_in_bytes", "9223372036854771712")];
        assert_eq!(free_with("4:memory:/", &unlimited), None);
    }
}
