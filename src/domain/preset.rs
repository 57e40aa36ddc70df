//! Cards that a spec can name.

use super::units::{GIB, MIB};

pub struct Preset {
    pub name: &'static str,
    pub title: &'static str,
    pub memory: u64,
    pub multiprocessors: u32,
    pub compute_capability: (u32, u32),
    /// Memory bandwidth in bytes per second.
    pub bandwidth: f64,
    /// The peak of its PCIe link in one direction, in bytes per second.
    pub link: f64,
    /// Its peak in dense 16-bit products with 32-bit sums, in operations per second.
    pub flops: f64,
    /// What a process holds beside its tensors: the context, kernels and cuBLAS's workspace.
    pub overhead: u64,
    /// Whether `runner doctor` measured `overhead` on this card; otherwise it is assumed.
    pub overhead_measured: bool,
}

const fn assumed(
    name: &'static str,
    title: &'static str,
    memory_gib: u64,
    multiprocessors: u32,
    compute_capability: (u32, u32),
    (gigabytes_per_second, link_gigabytes_per_second, teraflops): (f64, f64, f64),
    overhead_mib: u64,
) -> Preset {
    Preset {
        name,
        title,
        memory: memory_gib * GIB,
        multiprocessors,
        compute_capability,
        bandwidth: gigabytes_per_second * 1e9,
        link: link_gigabytes_per_second * 1e9,
        flops: teraflops * 1e12,
        overhead: overhead_mib * MIB,
        overhead_measured: false,
    }
}

pub const PRESETS: &[Preset] = &[
    assumed("rtx3050ti", "GeForce RTX 3050 Ti Laptop", 4, 20, (8, 6), (192.0, 15.75, 17.0), 200),
    assumed("rtx3060", "GeForce RTX 3060", 12, 28, (8, 6), (360.0, 31.5, 25.0), 200),
    assumed("rtx3070", "GeForce RTX 3070", 8, 46, (8, 6), (448.0, 31.5, 41.0), 250),
    assumed("rtx3080", "GeForce RTX 3080", 10, 68, (8, 6), (760.0, 31.5, 60.0), 300),
    assumed("rtx3090", "GeForce RTX 3090", 24, 82, (8, 6), (936.0, 31.5, 71.0), 350),
    assumed("rtx4060", "GeForce RTX 4060", 8, 24, (8, 9), (272.0, 15.75, 30.0), 200),
    assumed("rtx4060ti", "GeForce RTX 4060 Ti", 8, 34, (8, 9), (288.0, 15.75, 44.0), 200),
    assumed("rtx4070", "GeForce RTX 4070", 12, 46, (8, 9), (504.0, 31.5, 58.0), 250),
    assumed("rtx4090", "GeForce RTX 4090", 24, 128, (8, 9), (1008.0, 31.5, 165.0), 450),
    assumed("a100", "A100 SXM 40 GB", 40, 108, (8, 0), (1555.0, 31.5, 312.0), 500),
    assumed("h100", "H100 SXM 80 GB", 80, 132, (9, 0), (3350.0, 63.0, 989.0), 600),
];

/// Finds a preset, ignoring case, spaces, hyphens and underscores: `RTX 3050 Ti` is `rtx3050ti`.
pub fn find(name: &str) -> Option<&'static Preset> {
    let plain = name.replace([' ', '-', '_'], "");
    PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(&plain))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|preset| preset.name)
}
