//! The widths, depths and lengths among a model's params.

use std::num::NonZeroUsize;

use crate::domain::param_error::ParamError;

/// A width, a depth or a length.
pub type Size = NonZeroUsize;

pub const fn size(value: usize) -> Size {
    Size::new(value).expect("a size is at least 1")
}

/// Fails unless `divisor`, the param named `key`, divides `whole`.
pub fn must_divide(
    key: &str,
    divisor: Size,
    whole: usize,
    whole_name: &str,
) -> Result<(), ParamError> {
    match whole % divisor {
        0 => Ok(()),
        _ => Err(ParamError::new(
            key,
            format!("{divisor} must divide {whole_name}, which is {whole}"),
        )),
    }
}
