//! `CUresult`, and its names.

use std::ffi::{CStr, c_char};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Status(pub i32);

pub type Result<T = ()> = std::result::Result<T, Status>;

pub const SUCCESS: Status = Status(0);
pub const INVALID_VALUE: Status = Status(1);
pub const OUT_OF_MEMORY: Status = Status(2);
pub const NOT_INITIALIZED: Status = Status(3);
pub const NO_DEVICE: Status = Status(100);
pub const INVALID_DEVICE: Status = Status(101);
pub const INVALID_CONTEXT: Status = Status(201);
pub const NOT_FOUND: Status = Status(500);
pub const NOT_SUPPORTED: Status = Status(801);

/// Each status, with its name and its description.
const TEXTS: [(Status, &CStr, &CStr); 9] = [
    (SUCCESS, c"CUDA_SUCCESS", c"no error"),
    (INVALID_VALUE, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
    (OUT_OF_MEMORY, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
    (NOT_INITIALIZED, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error"),
    (NO_DEVICE, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected"),
    (INVALID_DEVICE, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal"),
    (INVALID_CONTEXT, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context"),
    (NOT_FOUND, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found"),
    (NOT_SUPPORTED, c"CUDA_ERROR_NOT_SUPPORTED", c"operation not supported"),
];

impl Status {
    pub fn of(result: Result) -> Self {
        result.err().unwrap_or(SUCCESS)
    }

    /// The name, then the description.
    pub fn texts(self) -> Result<(&'static CStr, &'static CStr)> {
        TEXTS
            .iter()
            .find(|(status, ..)| *status == self)
            .map(|&(_, name, text)| (name, text))
            .ok_or(INVALID_VALUE)
    }
}

/// Computes a value only if there is somewhere to put it.
pub fn answer<T>(out: Option<&mut T>, value: impl FnOnce() -> Result<T>) -> Status {
    Status::of(out.ok_or(INVALID_VALUE).and_then(|out| value().map(|value| *out = value)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(status: Status, out: Option<&mut *const c_char>) -> Status {
    answer(out, || Ok(status.texts()?.0.as_ptr()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(status: Status, out: Option<&mut *const c_char>) -> Status {
    answer(out, || Ok(status.texts()?.1.as_ptr()))
}
