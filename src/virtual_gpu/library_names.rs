//! The names under which programs load the virtual GPU. `build.rs` compiles this file too.

/// The driver's soname. A program built with the stand-in nvcc asks for this name. So it cannot
/// start on a real driver, where its empty kernels would give wrong answers.
pub const DRIVER: &str = "librunner_virtual_gpu.so";

/// The libraries that a program built with the real nvcc loads beside `libcuda.so.1`.
/// The dynamic loader checks that each defines a symbol version of the same name.
pub const VERSIONED: [&str; 9] = [
    "libcudart.so.12",
    "libcudart.so.13",
    "libcublas.so.12",
    "libcublas.so.13",
    "libcublasLt.so.12",
    "libcublasLt.so.13",
    "libcurand.so.10",
    "libnvrtc.so.12",
    "libnvrtc.so.13",
];
