//! How many layers a model has, and what those that are still to be loaded will take.

use super::config::Config;
use crate::recorder::Failure;

/// Real models have a few hundred layers at most.
const MAX_LAYERS: usize = 10_000;
/// The keys in which the families count the layers of their first, or only, stack.
const FIRST_STACK_KEYS: [&str; 4] =
    ["num_hidden_layers", "n_layers", "num_layers", "encoder_layers"];
/// The same for the decoder that follows an encoder. T5's is as deep as its encoder by default.
const DECODER_STACK_KEYS: [&str; 3] = ["num_decoder_layers", "decoder_layers", "num_layers"];
/// What comes before a layer's number in the name of a weight.
const STACK_NAMES: [&str; 3] = ["layers", "layer", "block"];

/// Refuses a number of layers that no model has. `key` is where the file gives it.
pub fn check_layer_count(key: &str, count: f64) -> Result<(), Failure> {
    if count > MAX_LAYERS as f64 {
        return Err(Failure::refusal(format!(
            "`{key}` is {count}, which is over the limit of 10,000 layers"
        )));
    }
    Ok(())
}

pub fn check_config(config: &Config) -> Result<(), Failure> {
    for key in FIRST_STACK_KEYS.iter().chain(&DECODER_STACK_KEYS) {
        if let Some(count) = config.get(key).as_f64() {
            check_layer_count(key, count)?;
        }
    }
    Ok(())
}

/// Extrapolates from the second layer of each stack to the layers after it. The first layer would
/// not do, since it may have weights that the others lack.
pub struct Forecast {
    first_stack: Stack,
    decoder_stack: Stack,
}

struct Stack {
    layers: u64,
    /// The weights of its second layer that have been seen so far.
    second_layer_bytes: u64,
}

impl Forecast {
    pub fn new(config: &Config) -> Self {
        // A config may hold a key that its family ignores, and too low a forecast does no harm.
        let stack = |keys: &[&str]| Stack {
            layers: keys.iter().filter_map(|key| config.get(key).as_u64()).min().unwrap_or(0),
            second_layer_bytes: 0,
        };
        Self { first_stack: stack(&FIRST_STACK_KEYS), decoder_stack: stack(&DECODER_STACK_KEYS) }
    }

    /// Takes note of a weight, and gives the least that the layers after it will need.
    pub fn bytes_to_come(&mut self, name: &str, bytes: u64) -> u64 {
        if layer_number(name) != Some(1) {
            return 0;
        }
        let is_in_decoder = name.split('.').any(|part| part == "decoder");
        let stack = if is_in_decoder { &mut self.decoder_stack } else { &mut self.first_stack };
        stack.second_layer_bytes = stack.second_layer_bytes.saturating_add(bytes);
        stack.second_layer_bytes.saturating_mul(stack.layers.saturating_sub(2))
    }
}

/// The 3 of `encoder.block.3.layer.1.weight`.
fn layer_number(name: &str) -> Option<usize> {
    name.split('.').skip_while(|part| !STACK_NAMES.contains(part)).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_stack_is_extrapolated_from_its_own_second_layer() {
        let fields = json!({ "model_type": "t5", "num_layers": 12, "num_decoder_layers": 4 });
        let mut forecast =
            Forecast::new(&Config::new(fields.as_object().unwrap().clone()).unwrap());
        for (name, expected) in [
            ("shared.weight", 0),
            ("encoder.block.0.layer.1.wi.weight", 0),
            ("encoder.block.1.layer.0.q.weight", 100 * 10),
            ("encoder.block.1.layer.1.wi.weight", 200 * 10),
            ("encoder.block.2.layer.1.wi.weight", 0),
            ("decoder.block.1.layer.0.q.weight", 100 * 2),
        ] {
            assert_eq!(forecast.bytes_to_come(name, 100), expected, "{name}");
        }
    }
}
