//! Output parameters, through which a C function gives its results.

use std::mem::MaybeUninit;

use crate::status::{INVALID_VALUE, Result, Status, status_of};

/// A `T *` that the driver writes to. It is `None` if the caller passes a null pointer.
///
/// Callers seldom initialize the memory that it points to, so it must not be a `&mut T`.
pub type Output<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Computes a value and writes it to `output`. A null pointer is an error, and computes nothing.
pub fn write_output<T>(output: Output<T>, compute: impl FnOnce() -> Result<T>) -> Status {
    status_of(|| {
        let output = output.ok_or(INVALID_VALUE)?;
        output.write(compute()?);
        Ok(())
    })
}
