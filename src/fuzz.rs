//! Feeds arbitrary bytes to each of our parsers, none of which may panic.
//!
//! `fuzz/` calls these functions from libFuzzer. The test here calls them on damaged copies of
//! valid input.

use std::process::ExitStatus;
use std::time::Duration;

use crate::domain::case::DeviceKind;
use crate::domain::text;
use crate::domain::units::{Unit, WrittenUnit};
use crate::executor::Listener;
use crate::kinds;
use crate::spec::{Spec, SpecError};

/// A spec's text. A line that starts with `#set ` or `#only ` is also used as that flag's argument.
pub fn spec(bytes: &[u8]) {
    if let Some(text) = text::decode(bytes)
        && let Err(error) = parse_and_plan(&text)
    {
        assert!(!error.render("fuzz.toml", &text, false).is_empty());
    }
}

fn parse_and_plan(text: &str) -> Result<(), SpecError> {
    let spec = Spec::parse(text, "fuzz", kinds::catalog(), &lines_after(text, "#set "))?;
    spec.plan(DeviceKind::Cpu, &lines_after(text, "#only "))?;
    Ok(())
}

/// The rest of each line that starts with `prefix`.
fn lines_after(text: &str, prefix: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.strip_prefix(prefix)).map(String::from).collect()
}

/// A quantity such as `4 GiB`. The text also serves as a unit that a user declares.
pub fn quantity(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let declared = WrittenUnit::parse(&text).stored;
    let units =
        [Unit::Bytes, Unit::Seconds, Unit::Count, Unit::Fraction, Unit::PerSecond, declared];
    for unit in units {
        if let Ok(amount) = unit.parse(&text) {
            assert!(amount.is_finite());
            assert!(!unit.format(amount).is_empty());
        }
    }
}

/// What a worker says. It arrives in small chunks, so that messages are split as on a socket.
pub fn protocol(bytes: &[u8]) {
    let mut listener = Listener::default();
    for chunk in bytes.chunks(7) {
        listener.receive(chunk);
    }
    listener.finish(ExitStatus::default(), false, Duration::ZERO).describe_failure(1.0);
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

    /// One piece of damage to an input.
    #[derive(Clone, Debug)]
    struct Edit {
        position: Index,
        /// The byte to write there. A zero deletes the rest of the line instead, if the line ends.
        byte: u8,
    }

    /// Zeros and digits are the most likely to leave input that gets deep into a parser.
    fn any_edit() -> impl Strategy<Value = Edit> {
        let byte = prop_oneof![Just(0), b'0'..=b'9', any::<u8>()];
        (any::<Index>(), byte).prop_map(|(position, byte)| Edit { position, byte })
    }

    fn damage(valid: &[u8], edits: &[Edit]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        for edit in edits {
            let start = edit.position.index(bytes.len());
            if edit.byte == 0
                && let Some(length) = bytes[start..].iter().position(|&byte| byte == b'\n')
            {
                bytes.drain(start..start + length);
            } else {
                bytes[start] = edit.byte;
            }
        }
        bytes
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn no_parser_panics_on_damaged_input(edits in vec(any_edit(), 1..4)) {
            spec(&damage(include_bytes!("../fuzz/seeds/spec/all"), &edits));
            quantity(&damage(include_bytes!("../fuzz/seeds/quantity/bytes"), &edits));
            protocol(&damage(include_bytes!("../fuzz/seeds/protocol/case"), &edits));
            model_input(&damage(include_bytes!("../fuzz/seeds/model_input/config"), &edits));
            model_input(&damage(include_bytes!("../fuzz/seeds/model_input/gguf"), &edits));
        }
    }
}
