//! The part of cudart that candle's kernels call when the real nvcc has compiled them.

use std::ffi::c_char;

use crate::api::{devices, memory, no_ops};
use crate::machine;
use crate::status::{Status, answer};

#[unsafe(no_mangle)]
pub extern "C" fn __cudaRegisterFatBinary(_image: usize) -> usize {
    no_ops::HANDLE
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetDevice(out: Option<&mut i32>) -> Status {
    answer(out, || Ok(machine::current().unwrap_or(0) as i32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaSetDevice(device: i32) -> Status {
    Status::of(machine::with(|machine| {
        machine.card(device).map(|_| machine::CURRENT.set(Some(device as usize)))
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetDeviceCount(out: Option<&mut i32>) -> Status {
    devices::cuDeviceGetCount(out)
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaDeviceGetAttribute(
    out: Option<&mut i32>,
    attribute: i32,
    device: i32,
) -> Status {
    devices::cuDeviceGetAttribute(out, attribute, device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaMalloc(out: Option<&mut u64>, bytes: u64) -> Status {
    if bytes == 0 { answer(out, || Ok(0)) } else { memory::cuMemAlloc_v2(out, bytes) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaMallocAsync_ptsz(out: Option<&mut u64>, bytes: u64, stream: usize) -> Status {
    memory::cuMemAllocAsync(out, bytes, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaFree(address: u64) -> Status {
    memory::cuMemFree_v2(address)
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaFreeAsync_ptsz(address: u64, stream: usize) -> Status {
    memory::cuMemFreeAsync(address, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaStreamSynchronize_ptsz(stream: usize) -> Status {
    devices::cuStreamSynchronize(stream)
}

/// One block at a time always fits.
#[unsafe(no_mangle)]
pub extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    out: Option<&mut i32>,
) -> Status {
    answer(out, || Ok(1))
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    status.texts().map_or(c"unrecognized error code", |(name, _)| name).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    status.texts().map_or(c"unrecognized error code", |(_, text)| text).as_ptr()
}
