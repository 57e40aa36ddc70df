//! Cards that a spec can name.

use super::units::{GIB, MIB};

pub struct Preset {
    /// What a spec's `gpu` and `--gpu` call it.
    pub name: &'static str,
    /// What its maker calls it.
    pub title: &'static str,
    pub memory: u64,
    pub multiprocessors: u32,
    /// The major and the minor version.
    pub compute_capability: (u32, u32),
    /// Memory bandwidth in bytes per second.
    pub bandwidth: f64,
    /// The peak bandwidth of its PCIe link in one direction, in bytes per second.
    pub link: f64,
    /// Its peak operations per second, for dense 16-bit matrix products with 32-bit accumulation.
    pub flops: f64,
    /// What a process holds beside its tensors: the context, kernels and cuBLAS's workspace.
    pub overhead: u64,
    /// Whether `runner doctor` measured `overhead` on this card; otherwise it is assumed.
    pub overhead_measured: bool,
}

pub const PRESETS: &[Preset] = &[
    Preset {
        name: "rtx3050ti",
        title: "GeForce RTX 3050 Ti Laptop",
        memory: 4 * GIB,
        multiprocessors: 20,
        compute_capability: (8, 6),
        bandwidth: 192e9,
        link: 15.75e9,
        flops: 17e12,
        overhead: 200 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx3060",
        title: "GeForce RTX 3060",
        memory: 12 * GIB,
        multiprocessors: 28,
        compute_capability: (8, 6),
        bandwidth: 360e9,
        link: 31.5e9,
        flops: 25e12,
        overhead: 200 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx3070",
        title: "GeForce RTX 3070",
        memory: 8 * GIB,
        multiprocessors: 46,
        compute_capability: (8, 6),
        bandwidth: 448e9,
        link: 31.5e9,
        flops: 41e12,
        overhead: 250 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx3080",
        title: "GeForce RTX 3080",
        memory: 10 * GIB,
        multiprocessors: 68,
        compute_capability: (8, 6),
        bandwidth: 760e9,
        link: 31.5e9,
        flops: 60e12,
        overhead: 300 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx3090",
        title: "GeForce RTX 3090",
        memory: 24 * GIB,
        multiprocessors: 82,
        compute_capability: (8, 6),
        bandwidth: 936e9,
        link: 31.5e9,
        flops: 71e12,
        overhead: 350 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx4060",
        title: "GeForce RTX 4060",
        memory: 8 * GIB,
        multiprocessors: 24,
        compute_capability: (8, 9),
        bandwidth: 272e9,
        link: 15.75e9,
        flops: 30e12,
        overhead: 200 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx4060ti",
        title: "GeForce RTX 4060 Ti",
        memory: 8 * GIB,
        multiprocessors: 34,
        compute_capability: (8, 9),
        bandwidth: 288e9,
        link: 15.75e9,
        flops: 44e12,
        overhead: 200 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx4070",
        title: "GeForce RTX 4070",
        memory: 12 * GIB,
        multiprocessors: 46,
        compute_capability: (8, 9),
        bandwidth: 504e9,
        link: 31.5e9,
        flops: 58e12,
        overhead: 250 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "rtx4090",
        title: "GeForce RTX 4090",
        memory: 24 * GIB,
        multiprocessors: 128,
        compute_capability: (8, 9),
        bandwidth: 1008e9,
        link: 31.5e9,
        flops: 165e12,
        overhead: 450 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "a100",
        title: "A100 SXM 40 GB",
        memory: 40 * GIB,
        multiprocessors: 108,
        compute_capability: (8, 0),
        bandwidth: 1555e9,
        link: 31.5e9,
        flops: 312e12,
        overhead: 500 * MIB,
        overhead_measured: false,
    },
    Preset {
        name: "h100",
        title: "H100 SXM 80 GB",
        memory: 80 * GIB,
        multiprocessors: 132,
        compute_capability: (9, 0),
        bandwidth: 3350e9,
        link: 63e9,
        flops: 989e12,
        overhead: 600 * MIB,
        overhead_measured: false,
    },
];

/// Finds a preset, ignoring case, spaces, hyphens and underscores: `RTX 3050 Ti` is `rtx3050ti`.
pub fn find(name: &str) -> Option<&'static Preset> {
    let compact_name = name.replace([' ', '-', '_'], "");
    PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(&compact_name))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|preset| preset.name)
}
