//! Feeds any bytes to each parser that we wrote. `fuzz/` runs these under libFuzzer, and the tests
//! on seeded mutations of valid input. None may panic.

use std::process::ExitStatus;
use std::time::Duration;

use crate::domain::case::DeviceKind;
use crate::domain::catalog::KindInfo;
use crate::domain::text;
use crate::domain::units::Unit;
use crate::executor::Listener;
use crate::kinds::{self, Registry};
use crate::spec::Spec;

/// A spec, of which each line that starts with `#set ` or `#only ` is also that flag's argument.
pub fn spec(bytes: &[u8]) {
    thread_local!(static CATALOG: Vec<KindInfo> = Registry::built_in().catalog());
    let Some(text) = text::decode(bytes) else { return };
    let flags = |start| {
        text.lines()
            .filter_map(|line| line.strip_prefix(start))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let spec = CATALOG.with(|catalog| Spec::parse(&text, "fuzz", catalog, &flags("#set ")));
    if let Err(error) = spec.and_then(|spec| spec.plan(DeviceKind::Cpu, &flags("#only "))) {
        assert!(!error.render("fuzz.toml", &text, false).is_empty());
    }
}

pub fn quantity(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for unit in [
        Unit::Bytes,
        Unit::Seconds,
        Unit::Count,
        Unit::Fraction,
        Unit::PerSecond,
        Unit::of_suffix(&text).0,
    ] {
        if let Ok(amount) = unit.parse(&text) {
            assert!(amount.is_finite() && !unit.format(amount).is_empty());
        }
    }
}

/// What a worker says.
pub fn protocol(bytes: &[u8]) {
    let mut listener = Listener::default();
    bytes.chunks(7).for_each(|piece| listener.hear(piece));
    listener.finish(ExitStatus::default(), false, Duration::ZERO).fault(1.0);
}

/// A command's argument or metrics, a model's config, a GGUF header, or Ollama's address.
pub fn model_input(bytes: &[u8]) {
    kinds::fuzz(bytes);
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// Each edit overwrites a byte, or with a zero cuts the rest of its line.
    fn mutated(valid: &[u8], edits: &[(Index, u8)]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        for (at, byte) in edits {
            let at = at.index(bytes.len());
            match bytes[at..].iter().position(|&byte| byte == b'\n').filter(|_| *byte == 0) {
                Some(length) => drop(bytes.drain(at..at + length)),
                None => bytes[at] = *byte,
            }
        }
        bytes
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn no_parser_panics_on_damaged_input(edits in vec((any::<Index>(), prop_oneof![Just(0), b'0'..=b'9', any::<u8>()]), 1..4)) {
            spec(&mutated(include_bytes!("../fuzz/seeds/spec/all"), &edits));
            quantity(&mutated(include_bytes!("../fuzz/seeds/quantity/bytes"), &edits));
            protocol(&mutated(include_bytes!("../fuzz/seeds/protocol/case"), &edits));
            model_input(&mutated(include_bytes!("../fuzz/seeds/model_input/config"), &edits));
            model_input(&mutated(include_bytes!("../fuzz/seeds/model_input/gguf"), &edits));
        }
    }
}
