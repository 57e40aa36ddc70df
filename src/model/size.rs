//! The widths, depths and lengths among a model's params.

use std::num::NonZeroUsize;

use crate::domain::param_error::ParamError;

/// A width, a depth or a length. Parsing a spec's 0 as one is an error.
pub type Size = NonZeroUsize;

/// Makes a [`Size`] of a literal, for a param's default. It panics on 0.
pub const fn size(value: usize) -> Size {
    Size::new(value).expect("a size is at least 1")
}

/// Fails unless `divisor`, the param named `key`, divides `whole`. The message calls the latter
/// `whole_name`.
pub fn must_divide(
    key: &str,
    divisor: Size,
    whole: usize,
    whole_name: &str,
) -> Result<(), ParamError> {
    if whole.is_multiple_of(divisor.get()) {
        return Ok(());
    }
    let message = format!("{divisor} must divide {whole_name}, which is {whole}");
    Err(ParamError::new(key, message))
}
