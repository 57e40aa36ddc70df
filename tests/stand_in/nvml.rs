//! A stand-in for `libnvidia-ml.so.1`, which the tests compile with `rustc`. It has two cards, in the
//! opposite order to CUDA's, and asks the virtual driver what this process holds on them.
//!
//! `NVML_SCENARIO` picks its behaviour: `wsl2`, `container`, `same-id`, `refuses` or `busy`.
//! `NVML_HOLDER` names a file with the id of a process that holds 500 MiB.

#![allow(non_snake_case, clippy::missing_safety_doc)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

const SUCCESS: i32 = 0;
const NOT_SUPPORTED: i32 = 3;
const INSUFFICIENT_SIZE: i32 = 7;
const MIB: u64 = 1 << 20;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn(usize) -> u64>;
}

#[repr(C)]
pub struct Memory {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
pub struct Process {
    id: u32,
    used: u64,
    instances: [u32; 2],
}

fn is(scenario: &str) -> bool {
    std::env::var("NVML_SCENARIO").is_ok_and(|chosen| chosen == scenario)
}

/// A card's handle is one more than the virtual driver's index for it.
fn held(card: usize) -> u64 {
    // SAFETY: the driver exports a function of this name and type.
    unsafe { dlsym(std::ptr::null_mut(), c"runnerVirtualHeld".as_ptr()) }
        .map_or(0, |held| held(card - 1))
}

fn give<T>(out: &mut T, value: T) -> i32 {
    *out = value;
    SUCCESS
}

unsafe fn give_text(out: *mut c_char, text: &CStr) -> i32 {
    // SAFETY: callers pass room for at least 80 characters.
    unsafe { out.copy_from(text.as_ptr(), text.count_bytes() + 1) };
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInit_v2() -> i32 {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlShutdown() -> i32 {
    SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlSystemGetDriverVersion(out: *mut c_char) -> i32 {
    // SAFETY: the caller's buffer is passed on.
    unsafe { give_text(out, c"1.2.3") }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetName(_card: usize, out: *mut c_char) -> i32 {
    // SAFETY: the caller's buffer is passed on.
    unsafe { give_text(out, c"Stand-in GPU") }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetUUID(card: usize, out: *mut c_char) -> i32 {
    // SAFETY: the caller's buffer is passed on.
    unsafe { give_text(out, if card == 2 { c"GPU-01" } else { c"GPU-00" }) }
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetCount_v2(out: &mut u32) -> i32 {
    give(out, 2)
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, out: &mut usize) -> i32 {
    give(out, 2 - index as usize)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, out: &mut usize) -> i32 {
    // SAFETY: the caller passes a C string.
    give(out, if unsafe { CStr::from_ptr(uuid) }.to_bytes().ends_with(b"01") { 2 } else { 1 })
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetMemoryInfo_v2(card: usize, out: &mut Memory) -> i32 {
    if is("refuses") {
        return NOT_SUPPORTED;
    }
    let others = if is("busy") { 300 * card as u64 } else { 7 };
    let (total, used) = (4096 * MIB, others * MIB + held(card));
    give(
        out,
        Memory { version: out.version, total, reserved: 0, free: total.saturating_sub(used), used },
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(
    card: usize,
    count: &mut u32,
    out: Option<&mut Process>,
) -> i32 {
    let own = std::process::id();
    let holder = std::env::var("NVML_HOLDER")
        .ok()
        .and_then(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok());
    let (id, used) = match held(card) {
        _ if let Some(holder) = holder => (holder, 500 * MIB),
        _ if is("refuses") => return NOT_SUPPORTED,
        // Another program has, on the host, the id that we have in our container.
        _ if is("same-id") => (own, 7 * MIB),
        0 => return give(count, 0),
        _ if is("wsl2") => (own, u64::MAX),
        held if is("container") => (own + 5_000_000, held),
        held => (own, held),
    };
    *count = 1;
    out.map_or(INSUFFICIENT_SIZE, |out| give(out, Process { id, used, instances: [u32::MAX; 2] }))
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetUtilizationRates(_card: usize, out: &mut [u32; 2]) -> i32 {
    give(out, [if is("busy") { 40 } else { 0 }, 0])
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetPerformanceState(_card: usize, out: &mut u32) -> i32 {
    give(out, 8)
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetCurrentClocksThrottleReasons(_card: usize, out: &mut u64) -> i32 {
    let (idle, heat) = (0x1, 0x20);
    give(out, if is("busy") { heat } else { idle })
}

/// Six joules pass between any two readings.
#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetTotalEnergyConsumption(_card: usize, out: &mut u64) -> i32 {
    static MILLIJOULES: AtomicU64 = AtomicU64::new(0);
    give(out, MILLIJOULES.fetch_add(6000, Ordering::Relaxed))
}
