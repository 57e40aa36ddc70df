//! Holds each family to `transformers`, whose outputs `tests/golden/pretrained.py` saved.

use std::path::Path;

use candle_core::quantized::gguf_file::{Content, Value as Field, VersionedMagic};
use candle_core::{DType, Device, Tensor};
use serde_json::json;

use super::encoders::Input;
use super::language::LanguageModel;
use super::*;
use crate::domain::case::{Definition, Mode, Precision};
use crate::domain::protocol::PrepareRequest;
use crate::kinds::networks::tests::values;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/pretrained");
const TOKENS: usize = 12;

fn expected(group: &str) -> Map<String, Value> {
    config::read_json(&Path::new(GOLDEN).join("expected.json")).unwrap()[group]
        .as_object()
        .unwrap()
        .clone()
}

fn find(source: &str) -> Found {
    let params = case::Params::from([("source".into(), json!(source))]);
    let definition =
        Definition { model: String::new(), kind: String::new(), params, swept: Vec::new() };
    let request =
        PrepareRequest { definition, folders: vec![GOLDEN.into()], cache: None, count_only: false };
    source::find(&Pretrained::parse(&request.definition.params).unwrap(), &request, &mut |_| {})
        .unwrap()
}

fn tokens(vocabulary: usize) -> Tensor {
    let tokens = (0..TOKENS).map(|index| ((7 * index + 3) % vocabulary) as u32);
    Tensor::from_vec(tokens.collect(), (1, TOKENS), &Device::Cpu).unwrap()
}

/// The parameter count, and the output. A decoder takes its last token apart, through its cache.
fn run(source: &str, precision: Precision) -> Result<(u64, Vec<f32>), Failure> {
    let (found, cx) = (find(source), Context::new(&Device::Cpu, precision, Mode::Inference, 1));
    let config = Config::read(&found.model)?;
    if let Some(family) = encoders::find(&config.model_type) {
        let (mut model, size) = forward::build(&found, family, &config, &cx)?;
        let input = match &model.input {
            Input::Tokens { vocabulary, .. } => tokens(*vocabulary),
            Input::Values(item) => {
                let steps =
                    Tensor::arange(0.0, item.iter().product::<usize>() as f64, &Device::Cpu)?;
                (steps * 0.1)?
                    .sin()?
                    .to_dtype(config.dtype(precision))?
                    .reshape([&[1], &item[..]].concat())?
            }
        };
        return Ok((size.parameters, values(&(model.forward)(&input)?)));
    }
    let mut model = LanguageModel::load(&found, Some(&config), TOKENS, &cx)?;
    let tokens = tokens(model.vocabulary);
    model.decoder.forward(&tokens, 0)?;
    model.decoder.reset();
    model.decoder.forward(&tokens.narrow(1, 0, TOKENS - 1)?, 0)?;
    let logits = model.decoder.forward(&tokens.narrow(1, TOKENS - 1, 1)?, TOKENS - 1)?;
    Ok((model.size.parameters, values(&logits)))
}

/// The relative distance from the expected end of the output.
fn error(output: &[f32], expected: &Value) -> f32 {
    let exact: Vec<f32> = serde_json::from_value(expected["output_end"].clone()).unwrap();
    let pairs = output[output.len() - exact.len()..].iter().zip(&exact);
    (pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>() / exact.iter().map(|b| b * b).sum::<f32>())
        .sqrt()
}

fn assert_like_transformers(group: &str) {
    for (source, expected) in expected(group) {
        let (parameters, output) = run(&source, Precision::F32).unwrap();
        assert_eq!(json!(parameters), expected["parameters"], "{source}");
        // In these two, candle approximates GELU with tanh.
        let limit =
            if source.contains("distilbert") || source.contains("whisper") { 1e-2 } else { 1e-3 };
        assert!(
            error(&output, &expected) < limit,
            "{source} is off by {}",
            error(&output, &expected)
        );
    }
}

#[test]
fn tiny_checkpoints_give_the_outputs_and_parameter_counts_of_transformers() {
    assert_like_transformers("tiny");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn real_checkpoints_give_the_outputs_and_parameter_counts_of_transformers() {
    assert_like_transformers("real");
}

#[test]
fn every_other_precision_is_close_or_says_why_it_cannot_run() {
    for (source, expected) in expected("tiny") {
        for precision in [Precision::F16, Precision::Bf16, Precision::Int8] {
            let can_run = match precision {
                Precision::Int8 => decoders::find(&source).is_some(),
                Precision::Bf16 if source == "vit" => false,
                _ => !["phi", "distilbert", "whisper"].contains(&&*source),
            };
            // Quantized, these lose their activation and their rope scaling, as the cases' notes say.
            let limit =
                if precision == Precision::Int8 && ["gemma3_text", "llama"].contains(&&*source) {
                    0.3
                } else {
                    0.08
                };
            match run(&source, precision) {
                Ok((parameters, output)) => {
                    assert!(
                        can_run && error(&output, &expected) < limit,
                        "{source} {precision}: {}",
                        error(&output, &expected)
                    );
                    assert_eq!(json!(parameters), expected["parameters"], "{source} {precision}");
                }
                Err(failure) => assert!(
                    !can_run && !failure.outcome.is_fault(),
                    "{source} {precision}: {failure:?}"
                ),
            }
        }
    }
}

fn config(fields: Value) -> Result<Config, Failure> {
    Config::new(fields.as_object().unwrap().clone())
}

#[test]
fn configs_of_both_versions_mean_the_same_and_nulls_mean_the_default() {
    let old = json!({ "model_type": "phi", "rope_theta": 5e5, "partial_rotary_factor": 0.25, "torch_dtype": "float16",
        "rope_scaling": null, "num_key_value_heads": null, "hidden_size": null });
    let new = json!({ "model_type": "Phi", "dtype": "Float16 ", "hidden_size": 2048.0,
        "rope_parameters": { "rope_theta": 5e5, "partial_rotary_factor": 0.25, "rope_type": "default" } });
    for config in [old, new].map(|fields| config(fields).unwrap()) {
        let keys = ["rope_theta", "partial_rotary_factor", "num_key_value_heads", "hidden_size"];
        assert_eq!(keys.map(|key| config.get(key).as_f64().unwrap()), [5e5, 0.25, 32.0, 2048.0]);
        assert_eq!(config.dtype(Precision::Native), DType::F16);
    }
}

#[test]
fn a_config_that_makes_no_model_says_why() {
    let reason = |fields| config(fields).err().unwrap().reason;
    assert!(
        reason(json!({ "model_type": "gpt2" })).contains("no adapter for the architecture `gpt2`")
    );
    assert!(reason(json!({ "name": "x" })).contains("no `model_type`"));
    assert!(
        reason(json!({ "model_type": "llama", "num_attention_heads": 0 }))
            .contains("`num_attention_heads` is 0")
    );
    assert!(
        reason(json!({ "model_type": "llama", "quantization_config": { "quant_method": "awq" } }))
            .contains("awq")
    );
}

#[test]
fn per_layer_arrays_load_where_the_layers_agree() {
    let header = |kv_heads: [i32; 2]| {
        let fields = [
            ("general.architecture", Field::String("llama".into())),
            ("llama.block_count", Field::U64(2)),
            ("llama.embedding_length", Field::U32(64)),
            ("llama.attention.head_count", Field::Array(vec![Field::U32(4); 2])),
            ("llama.attention.head_count_kv", Field::Array(kv_heads.map(Field::I32).into())),
        ];
        let metadata = fields.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Content {
            magic: VersionedMagic::GgufV3,
            metadata,
            tensor_infos: Default::default(),
            tensor_data_offset: 0,
        }
    };
    let mut even = header([2, 2]);
    gguf::normalize(&mut even).unwrap();
    let size = |key: &str| even.metadata[&format!("llama.{key}")].to_u32().unwrap();
    assert_eq!(
        ["block_count", "attention.head_count_kv", "rope.dimension_count"].map(size),
        [2, 2, 16]
    );
    assert!(
        gguf::normalize(&mut header([2, 4]))
            .err()
            .unwrap()
            .reason
            .contains("differs from layer to layer")
    );
}
