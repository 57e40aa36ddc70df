//! Reads quantities as people write them, such as `4 GiB`, `3.2ms` or `80%`.

use super::format::rounded;
use super::unit::{GIB, KIB, MIB, Unit};

/// Why a text is not a quantity, and what to write instead.
#[derive(Debug, PartialEq)]
pub struct UnitError {
    pub problem: String,
    pub fix: String,
}

/// A unit that people write, such as "ms", in terms of the unit that is stored.
pub struct WrittenUnit {
    pub stored: Unit,
    /// How many of the stored unit make one of the written unit: 0.001 for "ms".
    scale: f64,
}

impl WrittenUnit {
    /// An empty suffix is a bare number. A suffix that is not known is a user's own unit.
    pub fn parse(suffix: &str) -> Self {
        let suffix = suffix.trim();
        if suffix.is_empty() {
            return Self { stored: Unit::Ratio, scale: 1.0 };
        }
        let lower_case = suffix.to_lowercase();
        for stored in Unit::BUILT_IN {
            if stored.name() == lower_case {
                return Self { stored, scale: 1.0 };
            }
            if let Some(scale) = stored.scale_of(&lower_case) {
                return Self { stored, scale };
            }
        }
        Self { stored: Unit::Other(suffix.into()), scale: 1.0 }
    }

    /// Converts a number in this unit to the stored unit.
    pub fn to_stored(&self, number: f64) -> f64 {
        apply_scale(number, self.scale)
    }
}

impl Unit {
    /// Reads a quantity, and converts it to this unit.
    pub fn parse(&self, text: &str) -> Result<f64, UnitError> {
        if text.contains(',') {
            return Err(UnitError {
                problem: format!("the comma in `{text}` could mark thousands or decimals"),
                fix: "write thousands with no separator, and decimals with a point".into(),
            });
        }
        let Some(Quantity { number, suffix }) = Quantity::split(text) else {
            let problem = format!("`{text}` is not a quantity");
            return Err(UnitError { problem, fix: format!("write {}", self.example(5.0)) });
        };
        let Some(scale) = self.scale_of(&suffix) else {
            let problem = if suffix.is_empty() {
                format!("`{}` needs a unit", text.trim())
            } else {
                format!("`{text}` has the wrong unit")
            };
            return Err(UnitError { problem, fix: format!("write {}", self.example(number)) });
        };
        if !(number * scale).is_finite() {
            let problem = format!("`{text}` is too large");
            return Err(UnitError { problem, fix: "write a smaller amount".into() });
        }
        Ok(apply_scale(number, scale))
    }

    /// How many of this unit make one of `suffix`, which is in lower case. `None` if the suffix
    /// measures something else.
    fn scale_of(&self, suffix: &str) -> Option<f64> {
        let scale = match (self, suffix) {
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
        };
        Some(scale)
    }

    /// How to write `number` in this unit, for an error's hint.
    fn example(&self, number: f64) -> String {
        match self {
            Self::Bytes => format!("\"{number} MiB\" or \"{number} GiB\""),
            Self::Seconds => format!("\"{number} s\" or \"{number} ms\""),
            Self::Fraction if number < 1.0 => format!("\"{}%\"", rounded(number * 100.0, 6)),
            Self::Fraction => format!("\"{number}%\""),
            Self::PerSecond => format!("\"{number}/s\""),
            Self::Joules => format!("\"{number} J\" or \"{number} mJ\""),
            Self::Other(name) => format!("{number} or \"{number} {name}\""),
            Self::Count | Self::Ratio => {
                "the whole number in digits, with no unit or suffix".into()
            }
        }
    }
}

/// The two parts of a text such as `4 GiB`.
struct Quantity {
    number: f64,
    /// In lower case, without spaces.
    suffix: String,
}

impl Quantity {
    /// Gives `None` if the text does not start with a finite number.
    fn split(text: &str) -> Option<Self> {
        let text = text.trim().replace('_', "");
        let suffix = text.trim_start_matches(is_part_of_number);
        let number: f64 = text[..text.len() - suffix.len()].parse().ok()?;
        if !number.is_finite() {
            return None;
        }
        Some(Self { number, suffix: suffix.replace(char::is_whitespace, "").to_lowercase() })
    }
}

fn is_part_of_number(character: char) -> bool {
    character.is_ascii_digit() || "+-.eE".contains(character)
}

/// For 70%, dividing by 100 gives the nearest float to 0.7, and multiplying by 0.01 does not. So a
/// scale below 1 is applied as a division.
fn apply_scale(number: f64, scale: f64) -> f64 {
    if scale < 1.0 { number / scale.recip().round() } else { number * scale }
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
    fn a_written_unit_converts_to_the_stored_one() {
        for (suffix, stored, value) in [
            (" MS ", Unit::Seconds, 0.07),
            ("%", Unit::Fraction, 0.7),
            ("joules", Unit::Joules, 70.0),
            ("", Unit::Ratio, 70.0),
            ("GFLOP/s", Unit::Other("GFLOP/s".into()), 70.0),
        ] {
            let written = WrittenUnit::parse(suffix);
            assert_eq!(written.stored, stored);
            assert_eq!(written.to_stored(70.0), value, "{suffix}");
        }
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
            if let Ok(seconds) = Unit::Seconds.parse(&text) {
                proptest::prop_assert!(seconds.is_finite());
            }
        }
    }
}
