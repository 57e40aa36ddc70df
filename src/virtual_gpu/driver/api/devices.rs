//! The driver's calls for devices, contexts and synchronization.

use std::ffi::c_char;

use crate::api::unsupported;
use crate::machine::{self, CURRENT, with};
use crate::settings;
use crate::status::{INVALID_CONTEXT, INVALID_VALUE, Result, Status, answer};

/// A context's handle is its card's ordinal plus this, so that none is null.
const FIRST_CONTEXT: usize = 0x1000;

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Status {
    if flags == 0 { Status::of(machine::initialize()) } else { INVALID_VALUE }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(out: Option<&mut i32>) -> Status {
    answer(out, || Ok(13_000))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(out: Option<&mut i32>) -> Status {
    answer(out, || with(|machine| Ok(machine.cards.len() as i32)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(out: Option<&mut i32>, ordinal: i32) -> Status {
    answer(out, || with(|machine| machine.card(ordinal).map(|_| ordinal)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(out: *mut c_char, room: i32, device: i32) -> Status {
    Status::of(with(|machine| {
        if out.is_null() || room < 1 {
            return Err(INVALID_VALUE);
        }
        let name = machine.card(device)?.settings.name.as_bytes();
        let length = name.len().min(room as usize - 1);
        // SAFETY: the caller has `room` bytes at `out`.
        unsafe {
            out.copy_from(name.as_ptr().cast(), length);
            out.add(length).write(0);
        }
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid_v2(out: Option<&mut [u8; 16]>, device: i32) -> Status {
    answer(out, || with(|machine| Ok(machine.card(device)?.uuid)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid(out: Option<&mut [u8; 16]>, device: i32) -> Status {
    cuDeviceGetUuid_v2(out, device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(out: Option<&mut u64>, device: i32) -> Status {
    answer(out, || with(|machine| Ok(machine.card(device)?.settings.memory)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(
    out: Option<&mut i32>,
    attribute: i32,
    device: i32,
) -> Status {
    answer(out, || {
        let value = with(|machine| {
            let has_pools = !machine.has_quirk(settings::NO_POOL);
            let card = &machine.card(device)?.settings;
            let (major, minor) = card.compute_capability;
            Ok(Some(match attribute {
                1 => 1024,                  // MAX_THREADS_PER_BLOCK
                8 => 48 << 10,              // MAX_SHARED_MEMORY_PER_BLOCK
                10 => 32,                   // WARP_SIZE
                16 => card.multiprocessors, // MULTIPROCESSOR_COUNT
                18 => 0,                    // INTEGRATED
                75 => major,                // COMPUTE_CAPABILITY_MAJOR
                76 => minor,                // COMPUTE_CAPABILITY_MINOR
                // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
                97 if (major, minor) == (8, 0) => 163 << 10,
                97 if major == 9 => 227 << 10,
                97 => 99 << 10,
                115 => has_pools.into(), // MEMORY_POOLS_SUPPORTED
                _ => return Ok(None),
            }))
        })?;
        Ok(value.unwrap_or_else(|| unsupported::refuse(&format!("device attribute {attribute}")))
            as i32)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(out: Option<&mut usize>, device: i32) -> Status {
    answer(out, || {
        with(|machine| {
            let card = machine.card(device)?;
            card.contexts += 1;
            card.start_publishing();
            Ok(FIRST_CONTEXT + device as usize)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    Status::of(with(|machine| {
        let card = machine.card(device)?;
        card.contexts = card.contexts.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(out: Option<&mut usize>) -> Status {
    answer(out, || Ok(CURRENT.get().map_or(0, |ordinal| FIRST_CONTEXT + ordinal)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: usize) -> Status {
    let ordinal = |machine: &mut machine::Machine| -> Result<usize> {
        context
            .checked_sub(FIRST_CONTEXT)
            .filter(|&ordinal| ordinal < machine.cards.len())
            .ok_or(INVALID_CONTEXT)
    };
    Status::of(
        (context != 0).then(|| with(ordinal)).transpose().map(|ordinal| CURRENT.set(ordinal)),
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetDevice(out: Option<&mut i32>) -> Status {
    answer(out, || Ok(machine::current()? as i32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> Status {
    Status::of(with(machine::Machine::synchronize))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(_stream: usize) -> Status {
    cuCtxSynchronize()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(_event: usize) -> Status {
    cuCtxSynchronize()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(_stream: usize, out: Option<&mut i32>) -> Status {
    answer(out, || Ok(0))
}
