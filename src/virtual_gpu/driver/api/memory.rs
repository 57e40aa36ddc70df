//! The driver's calls for memory and pools.

use std::ffi::c_void;

use crate::api::unsupported;
use crate::machine::{self, Machine, with};
use crate::pool::Pool;
use crate::settings;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY, Result, SUCCESS, Status, answer};

/// A pool's handle is its index plus this, so that none is null.
const FIRST_POOL: usize = 0x2000;

// The values of `CUmemPool_attribute`.
const RELEASE_THRESHOLD: i32 = 4;
const RESERVED_CURRENT: i32 = 5;
const RESERVED_HIGH: i32 = 6;
const USED_CURRENT: i32 = 7;
const USED_HIGH: i32 = 8;

unsafe extern "C" {
    safe fn calloc(count: usize, size: usize) -> *mut c_void;
    fn free(pointer: *mut c_void);
}

/// The start of `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: i32,
    handle_types: i32,
    location_type: i32,
    device: i32,
    windows_security: usize,
    max_size: u64,
}

fn with_pools<T>(work: impl FnOnce(&mut Machine) -> Result<T>) -> Result<T> {
    with(
        |machine| {
            if machine.has_quirk(settings::NO_POOL) { Err(NOT_SUPPORTED) } else { work(machine) }
        },
    )
}

fn pool(machine: &mut Machine, handle: usize) -> Result<&mut Pool> {
    handle
        .checked_sub(FIRST_POOL)
        .and_then(|index| machine.pools.get_mut(index))
        .ok_or(INVALID_VALUE)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(out: Option<&mut u64>, bytes: u64, _stream: usize) -> Status {
    answer(out, || {
        with_pools(|machine| {
            let ordinal = machine::current()?;
            if bytes == 0 {
                Ok(0)
            } else {
                machine.allocate(ordinal, Some(machine.cards[ordinal].current_pool), bytes)
            }
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(out: Option<&mut u64>, bytes: u64) -> Status {
    answer(out, || {
        with(|machine| {
            if bytes == 0 {
                Err(INVALID_VALUE)
            } else {
                machine.allocate(machine::current()?, None, bytes)
            }
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: u64, _stream: usize) -> Status {
    cuMemFree_v2(address)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    Status::of(with(|machine| machine.free(address)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Option<&mut u64>, total: Option<&mut u64>) -> Status {
    Status::of(with(|machine| {
        let ((free, total), ordinal) = (free.zip(total).ok_or(INVALID_VALUE)?, machine::current()?);
        *total = machine.cards[ordinal].settings.memory;
        *free = total.saturating_sub(machine.held(ordinal));
        Ok(())
    }))
}

/// Nothing is stored on the card, so every read gives zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoH_v2(host: *mut u8, _device: u64, bytes: usize) -> Status {
    if bytes > 0 {
        // SAFETY: the caller has `bytes` bytes at `host`.
        unsafe { host.write_bytes(0, bytes) };
    }
    SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    host: *mut u8,
    device: u64,
    bytes: usize,
    _stream: usize,
) -> Status {
    // SAFETY: the two calls have one contract.
    unsafe { cuMemcpyDtoH_v2(host, device, bytes) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(
    out: Option<&mut *mut c_void>,
    bytes: usize,
    _flags: u32,
) -> Status {
    answer(out, || {
        Some(calloc(bytes.max(1), 1)).filter(|pointer| !pointer.is_null()).ok_or(OUT_OF_MEMORY)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemFreeHost(pointer: *mut c_void) -> Status {
    // SAFETY: the caller got the pointer from `cuMemHostAlloc`.
    unsafe { free(pointer) };
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetDefaultMemPool(out: Option<&mut usize>, device: i32) -> Status {
    answer(out, || with_pools(|machine| machine.card(device).map(|_| FIRST_POOL + device as usize)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetMemPool(out: Option<&mut usize>, device: i32) -> Status {
    answer(out, || with_pools(|machine| Ok(FIRST_POOL + machine.card(device)?.current_pool)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceSetMemPool(device: i32, handle: usize) -> Status {
    Status::of(with_pools(|machine| {
        if pool(machine, handle)?.card != device as usize {
            return Err(INVALID_VALUE);
        }
        machine.card(device)?.current_pool = handle - FIRST_POOL;
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolCreate(
    out: Option<&mut usize>,
    properties: Option<&PoolProperties>,
) -> Status {
    answer(out, || {
        with_pools(|machine| {
            // Only pinned memory, on a device.
            let properties = properties
                .filter(|it| (it.allocation_type, it.location_type) == (1, 1))
                .ok_or(INVALID_VALUE)?;
            machine.card(properties.device)?;
            let max_size = Some(properties.max_size).filter(|&size| size > 0);
            machine.pools.push(Pool {
                card: properties.device as usize,
                max_size,
                ..Pool::default()
            });
            Ok(FIRST_POOL + machine.pools.len() - 1)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolTrimTo(handle: usize, keep: u64) -> Status {
    Status::of(with_pools(|machine| pool(machine, handle).map(|pool| pool.trim(keep))))
}

/// The attributes below `RELEASE_THRESHOLD` are 32-bit flags, which a `u64` must not be laid over.
fn check_attribute(attribute: i32) {
    if !(RELEASE_THRESHOLD..=USED_HIGH).contains(&attribute) {
        unsupported::refuse(&format!("pool attribute {attribute}"));
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemPoolGetAttribute(
    handle: usize,
    attribute: i32,
    out: *mut u64,
) -> Status {
    check_attribute(attribute);
    // SAFETY: for these attributes the caller passes a 64-bit value.
    answer(unsafe { out.as_mut() }, || {
        with_pools(|machine| {
            if machine.has_quirk(settings::MUTE_POOL) {
                return Err(NOT_SUPPORTED);
            }
            let pool = pool(machine, handle)?;
            Ok(match attribute {
                RELEASE_THRESHOLD => pool.release_threshold,
                RESERVED_CURRENT => pool.reserved,
                RESERVED_HIGH => pool.reserved_high,
                USED_CURRENT => pool.used,
                _ => pool.used_high,
            })
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemPoolSetAttribute(
    handle: usize,
    attribute: i32,
    value: *const u64,
) -> Status {
    check_attribute(attribute);
    // SAFETY: for these attributes the caller passes a 64-bit value.
    let value = unsafe { value.as_ref() };
    Status::of(with_pools(|machine| {
        let pool = pool(machine, handle)?;
        match (attribute, value) {
            (RELEASE_THRESHOLD, Some(&bytes)) => pool.release_threshold = bytes,
            // A high-water mark takes only zero, which restarts it from the current value.
            (RESERVED_HIGH, Some(0)) => pool.reserved_high = pool.reserved,
            (USED_HIGH, Some(0)) => pool.used_high = pool.used,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }))
}

/// Not NVIDIA's: what this process holds on a card, for the stand-in NVML library of the tests.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualHeld(index: usize) -> u64 {
    let held = |machine: &mut Machine| {
        Ok(machine
            .cards
            .iter()
            .position(|card| card.index == index)
            .map(|ordinal| machine.held(ordinal)))
    };
    with(held).ok().flatten().unwrap_or(0)
}
