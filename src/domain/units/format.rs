//! Prints quantities for people.

use super::unit::{GIB, KIB, MIB, Unit};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;

impl Unit {
    /// Prints a stored value, to three or four significant digits.
    pub fn format(&self, value: f64) -> String {
        match self {
            Self::Bytes => format_bytes(value),
            Self::Seconds => format_seconds(value),
            Self::Count if value.fract() == 0.0 => with_thousands_separators(value),
            Self::Count => three_digits(value),
            Self::Fraction => format_percentage(value),
            Self::Ratio => format_ratio(value),
            Self::PerSecond => format!("{}/s", format_number(value)),
            Self::Joules if value.abs() < 1.0 => format!("{} mJ", three_digits(value * 1e3)),
            Self::Joules => format!("{} J", three_digits(value)),
            Self::Other(name) => format!("{} {name}", three_digits(value)).trim_end().into(),
        }
    }
}

/// A size, as in "512 MiB".
pub fn bytes(amount: u64) -> String {
    Unit::Bytes.format(amount as f64)
}

/// A duration, as in "3.21 ms".
pub fn seconds(amount: f64) -> String {
    Unit::Seconds.format(amount)
}

/// A number of things, as in "1 case" or "2 cases".
pub fn count(amount: usize, noun: &str) -> String {
    let plural = if amount == 1 { "" } else { "s" };
    format!("{amount} {noun}{plural}")
}

fn format_bytes(value: f64) -> String {
    let size = value.abs();
    if size < KIB as f64 {
        format!("{value:.0} B")
    } else if size < 10.0 * GIB as f64 {
        format!("{} MiB", three_digits(value / MIB as f64))
    } else {
        format!("{} GiB", three_digits(value / GIB as f64))
    }
}

fn format_seconds(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        "0 s".into()
    } else if size < 1e-3 {
        format!("{} µs", three_digits(value * 1e6))
    } else if size < 1.0 {
        format!("{} ms", three_digits(value * 1e3))
    } else if size < 2.0 * MINUTE {
        format!("{} s", three_digits(value))
    } else if size < 2.0 * HOUR {
        format!("{} min", three_digits(value / MINUTE))
    } else {
        format!("{} h", three_digits(value / HOUR))
    }
}

/// A share below 10% keeps three digits, unless it is too small to tell from a rounding error.
fn format_percentage(share: f64) -> String {
    if (1e-8..0.1).contains(&share.abs()) {
        format!("{}%", three_digits(share * 100.0))
    } else {
        format!("{}%", rounded(share * 100.0, 1))
    }
}

/// A ratio near 1 gets more digits, so that a cosine of 0.9999 does not print as 1.
fn format_ratio(value: f64) -> String {
    if (0.9..1.1).contains(&value) { rounded(value, 5) } else { format_number(value) }
}

fn format_number(value: f64) -> String {
    if value.abs() >= 1000.0 { with_thousands_separators(value) } else { three_digits(value) }
}

/// Three significant digits, or all digits before the point if there are more of those. A very
/// large or very small value gets an exponent.
fn three_digits(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !(1e-6..1e15).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let exponent = value.abs().log10().floor();
    let decimals = (2.0 - exponent).max(0.0);
    rounded(value, decimals as usize)
}

/// The value to at most this many decimals, without trailing zeros.
pub(super) fn rounded(value: f64, decimals: usize) -> String {
    let padded = format!("{value:.decimals$}");
    let mut text = padded.as_str();
    if decimals > 0 {
        text = text.trim_end_matches('0').trim_end_matches('.');
    }
    if text == "-0" {
        return "0".into();
    }
    text.into()
}

/// The value as a whole number, as in "1,728,352".
fn with_thousands_separators(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::new();
    if value < 0.0 {
        text.push('-');
    }
    for (index, digit) in digits.chars().enumerate() {
        let digits_left = digits.len() - index;
        if index > 0 && digits_left % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_three_digits() {
        assert_eq!(bytes(4 * GIB), "4096 MiB");
        assert_eq!(bytes(334_868), "0.319 MiB");
        assert_eq!(bytes(24 * GIB), "24 GiB");
        assert_eq!(seconds(0.003_21), "3.21 ms");
        assert_eq!(Unit::Count.format(1_728_352.0), "1,728,352");
        assert_eq!(Unit::Fraction.format(0.734), "73.4%");
    }
}
