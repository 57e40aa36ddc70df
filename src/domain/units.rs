//! Units: how quantities are written in specs, stored, and printed.

use serde::{Deserialize, Serialize};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Unit {
    Bytes,
    Seconds,
    Count,
    /// A share of a whole. Stored as 0.8, written and printed as 80%.
    Fraction,
    /// A bare number such as a cosine or a quotient.
    Ratio,
    PerSecond,
    Joules,
    /// A unit that is only passed through, such as a user's own.
    Other(String),
}

const BUILT_IN: [Unit; 7] = [
    Unit::Bytes,
    Unit::Seconds,
    Unit::Count,
    Unit::Fraction,
    Unit::Ratio,
    Unit::PerSecond,
    Unit::Joules,
];

/// Why a text is not a quantity, and what to write instead.
#[derive(Debug, PartialEq)]
pub struct UnitError {
    pub problem: String,
    pub fix: String,
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Bytes => "bytes",
            Self::Seconds => "seconds",
            Self::Count => "count",
            Self::Fraction => "fraction",
            Self::Ratio => "ratio",
            Self::PerSecond => "1/s",
            Self::Joules => "joules",
            Self::Other(name) => name,
        }
    }

    /// The stored amount that one of `suffix` stands for. The suffix is in lower case.
    fn scale(&self, suffix: &str) -> Option<f64> {
        Some(match (self, suffix) {
            (Self::Bytes, "b" | "byte" | "bytes") => 1.0,
            (Self::Bytes, "kib" | "kb") => KIB as f64,
            (Self::Bytes, "mib" | "mb") => MIB as f64,
            (Self::Bytes, "gib" | "gb") => GIB as f64,
            (Self::Bytes, "tib" | "tb") => (GIB * KIB) as f64,
            (Self::Seconds, "ns") => 1e-9,
            (Self::Seconds, "us" | "µs" | "μs") => 1e-6,
            (Self::Seconds, "ms") => 1e-3,
            (Self::Seconds, "s" | "sec" | "secs" | "second" | "seconds") => 1.0,
            (Self::Seconds, "m" | "min" | "mins" | "minute" | "minutes") => 60.0,
            (Self::Seconds, "h" | "hr" | "hour" | "hours") => 3600.0,
            (Self::Seconds, "d" | "day" | "days") => 86_400.0,
            (Self::Fraction | Self::Ratio, "%") => 0.01,
            (Self::Ratio, "x" | "×") => 1.0,
            (Self::PerSecond, "/s" | "/sec" | "items/s" | "tokens/s") => 1.0,
            (Self::Joules, "j") => 1.0,
            (Self::Joules, "mj") => 1e-3,
            (Self::Joules, "uj" | "µj" | "μj") => 1e-6,
            (Self::Count | Self::Ratio | Self::Other(_), "") => 1.0,
            (Self::Other(name), _) if name.replace(' ', "").to_lowercase() == suffix => 1.0,
            _ => return None,
        })
    }

    /// The unit that amounts written with this suffix are stored in, and what one of them is there.
    pub fn of_suffix(suffix: &str) -> (Self, f64) {
        let plain = suffix.trim().to_lowercase();
        let scale =
            |unit: &Self| (unit.name() == plain).then_some(1.0).or_else(|| unit.scale(&plain));
        match BUILT_IN.into_iter().find_map(|unit| Some((scale(&unit)?, unit))) {
            _ if plain.is_empty() => (Self::Ratio, 1.0),
            Some((scale, unit)) => (unit, scale),
            None => (Self::Other(suffix.trim().into()), 1.0),
        }
    }

    /// Dividing gives the nearest float to 0.7 for 70%; multiplying by 0.01 does not.
    pub fn scaled(number: f64, scale: f64) -> f64 {
        if scale < 1.0 { number / scale.recip().round() } else { number * scale }
    }

    /// Whether amounts of it come from a clock, and so never repeat exactly.
    pub fn is_timed(&self) -> bool {
        *self == Self::Seconds || self.name().ends_with("/s")
    }

    /// How to write `number` in this unit, for an error's hint.
    fn example(&self, number: f64) -> String {
        match self {
            Self::Bytes => format!("\"{number} MiB\" or \"{number} GiB\""),
            Self::Seconds => format!("\"{number} s\" or \"{number} ms\""),
            Self::Fraction if number < 1.0 => format!("\"{}%\"", trim(number * 100.0, 6)),
            Self::Fraction => format!("\"{number}%\""),
            Self::PerSecond => format!("\"{number}/s\""),
            Self::Joules => format!("\"{number} J\" or \"{number} mJ\""),
            Self::Other(name) => format!("{number} or \"{number} {name}\""),
            Self::Count | Self::Ratio => {
                "the whole number in digits, with no unit or suffix".into()
            }
        }
    }

    /// Reads a quantity such as `4 GiB`, `3.2ms` or `80%` into its stored amount.
    pub fn parse(&self, text: &str) -> Result<f64, UnitError> {
        let fail = |problem: String, fix: String| Err(UnitError { problem, fix });
        if text.contains(',') {
            return fail(
                format!("the comma in `{text}` could mark thousands or decimals"),
                "write thousands with no separator, and decimals with a point".into(),
            );
        }
        let Some((number, suffix)) = split_number(text) else {
            return fail(
                format!("`{text}` is not a quantity"),
                format!("write {}", self.example(5.0)),
            );
        };
        let fix = format!("write {}", self.example(number));
        match self.scale(&suffix) {
            Some(scale) if (number * scale).is_finite() => Ok(Self::scaled(number, scale)),
            Some(_) => fail(format!("`{text}` is too large"), "write a smaller amount".into()),
            None if suffix.is_empty() => fail(format!("`{}` needs a unit", text.trim()), fix),
            None => fail(format!("`{text}` has the wrong unit"), fix),
        }
    }

    /// Prints a stored amount for people, to three or four significant digits.
    pub fn format(&self, value: f64) -> String {
        let size = value.abs();
        match self {
            Self::Bytes if size < KIB as f64 => format!("{value:.0} B"),

            Self::Bytes if size < 10.0 * GIB as f64 => {
                format!("{} MiB", digits(value / MIB as f64))
            }
            Self::Bytes => format!("{} GiB", digits(value / GIB as f64)),
            Self::Seconds if size == 0.0 => "0 s".into(),
            Self::Seconds if size < 1e-3 => format!("{} µs", digits(value * 1e6)),
            Self::Seconds if size < 1.0 => format!("{} ms", digits(value * 1e3)),
            Self::Seconds if size < 120.0 => format!("{} s", digits(value)),
            Self::Seconds if size < 7200.0 => format!("{} min", digits(value / 60.0)),
            Self::Seconds => format!("{} h", digits(value / 3600.0)),
            Self::Count if value.fract() == 0.0 => grouped(value),
            Self::Fraction if (1e-8..0.1).contains(&size) => format!("{}%", digits(value * 100.0)),
            Self::Fraction => format!("{}%", trim(value * 100.0, 1)),
            Self::Ratio if (0.9..1.1).contains(&value) => trim(value, 5),
            Self::Ratio if size >= 1000.0 => grouped(value),
            Self::Count | Self::Ratio => digits(value),
            Self::PerSecond if size >= 1000.0 => format!("{}/s", grouped(value)),
            Self::PerSecond => format!("{}/s", digits(value)),
            Self::Joules if size < 1.0 => format!("{} mJ", digits(value * 1e3)),
            Self::Joules => format!("{} J", digits(value)),
            Self::Other(name) => format!("{} {name}", digits(value)).trim_end().into(),
        }
    }
}

pub fn bytes(amount: u64) -> String {
    Unit::Bytes.format(amount as f64)
}

pub fn seconds(amount: f64) -> String {
    Unit::Seconds.format(amount)
}

/// "1 case", "2 cases".
pub fn count(amount: usize, noun: &str) -> String {
    format!("{amount} {noun}{}", if amount == 1 { "" } else { "s" })
}

impl From<String> for Unit {
    fn from(name: String) -> Self {
        BUILT_IN.into_iter().find(|unit| unit.name() == name).unwrap_or(Self::Other(name))
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().into()
    }
}

/// Splits off the leading finite number. The rest comes back in lower case, without spaces.
fn split_number(text: &str) -> Option<(f64, String)> {
    let text = text.trim().replace('_', "");
    let end =
        text.find(|c: char| !(c.is_ascii_digit() || "+-.eE".contains(c))).unwrap_or(text.len());
    let number = text[..end].parse().ok().filter(|number: &f64| number.is_finite())?;
    Some((number, text[end..].split_whitespace().collect::<String>().to_lowercase()))
}

/// Three significant digits, and all of those before the point.
fn digits(value: f64) -> String {
    if value != 0.0 && !(1e-6..1e15).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let magnitude = if value == 0.0 { 0.0 } else { value.abs().log10().floor() };
    trim(value, (2.0 - magnitude).max(0.0) as usize)
}

fn trim(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    let text = if decimals == 0 { &text } else { text.trim_end_matches('0').trim_end_matches('.') };
    if text == "-0" { "0" } else { text }.into()
}

fn grouped(value: f64) -> String {
    let plain = format!("{:.0}", value.abs());
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in plain.chars().enumerate() {
        if index > 0 && (plain.len() - index) % 3 == 0 {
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
    fn reads_quantities_as_people_write_them() {
        for text in ["4 GiB", "4gb", " 4 GB ", "4096 mb", "4_096 MiB", "4\u{a0}GiB"] {
            assert_eq!(Unit::Bytes.parse(text), Ok((4 * GIB) as f64), "{text}");
        }
        assert_eq!(Unit::Seconds.parse("3.2 ms"), Ok(0.0032));
        assert_eq!(Unit::Seconds.parse("5 min"), Ok(300.0));
        assert_eq!(Unit::Fraction.parse("70%"), Ok(0.7));
        assert_eq!(Unit::PerSecond.parse("10000/s"), Ok(10_000.0));
        assert_eq!(Unit::Count.parse("12"), Ok(12.0));
    }

    #[test]
    fn refusals_show_the_fix() {
        let fix = |unit: Unit, text| unit.parse(text).unwrap_err().fix;
        assert_eq!(fix(Unit::Bytes, "50"), "write \"50 MiB\" or \"50 GiB\"");
        assert_eq!(fix(Unit::Fraction, "0.8"), "write \"80%\"");
        assert_eq!(fix(Unit::Seconds, "5 MiB"), "write \"5 s\" or \"5 ms\"");
        assert!(fix(Unit::Bytes, "1,024 MiB").contains("no separator"));
        for text in ["", "nan", "inf GiB", "1e400 B", "1e308 GiB"] {
            assert!(Unit::Bytes.parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn prints_three_digits() {
        assert_eq!(bytes(4 * GIB), "4096 MiB");
        assert_eq!(bytes(334_868), "0.319 MiB");
        assert_eq!(bytes(24 * GIB), "24 GiB");
        assert_eq!(seconds(0.003_21), "3.21 ms");
        assert_eq!(Unit::Count.format(1_728_352.0), "1,728,352");
        assert_eq!(Unit::Fraction.format(0.734), "73.4%");
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn what_is_printed_reads_back(value in 1e3..1e13f64) {
            let read = Unit::Bytes.parse(&Unit::Bytes.format(value)).unwrap();
            proptest::prop_assert!((read / value - 1.0).abs() < 0.006);
        }

        #[test]
        fn no_text_panics_or_gives_a_non_number(text in "\\PC{0,12}") {
            proptest::prop_assert!(Unit::Seconds.parse(&text).map_or(true, f64::is_finite));
        }
    }
}
