//! Kernels. None runs, but where the build has real PTX, one that a card would lack is refused.

use std::ffi::{CStr, c_char};

use crate::status::{INVALID_VALUE, NOT_FOUND, SUCCESS, Status, answer};

pub struct Module {
    /// Absent for the stand-in compiler's empty PTX, and for machine code.
    kernels: Option<Vec<String>>,
}

fn kernels(ptx: &str) -> Option<Vec<String>> {
    let name = |after: &str| after.split(['(', '\n']).next().unwrap_or_default().trim().to_owned();
    Some(ptx.split(".entry ").skip(1).map(name).collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(
    out: Option<&mut *mut Module>,
    image: *const c_char,
) -> Status {
    if image.is_null() {
        return INVALID_VALUE;
    }
    // SAFETY: PTX ends in a zero, and machine code has one in its header.
    let text = unsafe { CStr::from_ptr(image) }.to_str();
    answer(out, || Ok(Box::into_raw(Box::new(Module { kernels: text.ok().and_then(kernels) }))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoad(out: Option<&mut *mut Module>, _path: *const c_char) -> Status {
    answer(out, || Ok(Box::into_raw(Box::new(Module { kernels: None }))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Option<Box<Module>>) -> Status {
    if module.is_some() { SUCCESS } else { INVALID_VALUE }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    out: Option<&mut usize>,
    module: Option<&Module>,
    name: *const c_char,
) -> Status {
    let Some(module) = module.filter(|_| !name.is_null()) else { return INVALID_VALUE };
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let exists =
        module.kernels.as_ref().is_none_or(|kernels| kernels.iter().any(|kernel| *kernel == name));
    answer(out, || if exists { Ok(crate::api::no_ops::HANDLE) } else { Err(NOT_FOUND) })
}
