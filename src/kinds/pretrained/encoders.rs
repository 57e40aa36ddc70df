//! The families that take one forward pass. Each is one adapter onto candle-transformers.

use candle_core::{DType, Module, Tensor};
use candle_nn::{VarBuilder, embedding, layer_norm};
use candle_transformers::models::{bert, distilbert, resnet, t5, vit, whisper};
use serde_json::{Value, json};

use super::config::{Config, only_f32};
use crate::recorder::Failure;

/// One item of a model's batch.
pub enum Input {
    Tokens { vocabulary: usize, limit: usize },
    Values(Vec<usize>),
}

type Forward = Box<dyn FnMut(&Tensor) -> candle_core::Result<Tensor>>;

pub struct Encoder {
    pub forward: Forward,
    pub input: Input,
    /// Those that `transformers` has, and candle's model does not load.
    pub unloaded_parameters: usize,
}

pub struct Family {
    pub model_type: &'static str,
    /// Those of `transformers`, which leaves them out of some configs.
    pub defaults: fn() -> Value,
    pub build: fn(&Config, VarBuilder<'static>) -> Result<Encoder, Failure>,
}

fn encoder(
    input: Input,
    forward: impl FnMut(&Tensor) -> candle_core::Result<Tensor> + 'static,
) -> Encoder {
    Encoder { forward: Box::new(forward), input, unloaded_parameters: 0 }
}

fn tokens(config: &Config) -> Result<Input, Failure> {
    let limit =
        config.get("max_position_embeddings").as_u64().map_or(usize::MAX, |limit| limit as usize);
    Ok(Input::Tokens { vocabulary: config.size("vocab_size")?, limit })
}

fn classes(config: &Config) -> Result<usize, Failure> {
    let named = config.get("id2label").as_object().map(|labels| labels.len());
    named.map_or_else(|| config.size("num_classes").or(config.size("num_labels")), Ok)
}

/// `[batch, 1]` of the token with which a decoder starts.
fn start(config: &Config) -> impl Fn(&Tensor) -> candle_core::Result<Tensor> + use<> {
    let token = config.get("decoder_start_token_id").as_u64().unwrap_or(0) as u32;
    move |input| Tensor::from_vec(vec![token; input.dim(0)?], (input.dim(0)?, 1), input.device())
}

const BERT: Family = Family {
    model_type: "bert",
    defaults: || {
        json!({
            "vocab_size": 30522, "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12,
            "intermediate_size": 3072, "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "max_position_embeddings": 512,
            "type_vocab_size": 2, "initializer_range": 0.02, "layer_norm_eps": 1e-12, "pad_token_id": 0,
        })
    },
    build: |config, weights| {
        // `BertModel` builds a mask that overflows 16 bits, so this puts its parts together instead.
        let (own, tables): (bert::Config, _) = (config.parse()?, weights.pp("embeddings"));
        let width = own.hidden_size;
        let words = embedding(own.vocab_size, width, tables.pp("word_embeddings"))?;
        let positions =
            tables.get((own.max_position_embeddings, width), "position_embeddings.weight")?;
        let first_type =
            tables.get((own.type_vocab_size, width), "token_type_embeddings.weight")?.get(0)?;
        let norm = layer_norm(width, own.layer_norm_eps, tables.pp("LayerNorm"))?;
        let blocks = bert::BertEncoder::load(weights.pp("encoder"), &own)?;
        let plain = encoder(tokens(config)?, move |ids| {
            let x = words
                .forward(ids)?
                .broadcast_add(&first_type)?
                .broadcast_add(&positions.narrow(0, 0, ids.dim(1)?)?)?;
            blocks.forward(&norm.forward(&x)?, &Tensor::zeros(ids.dim(1)?, x.dtype(), x.device())?)
        });
        // The pooler.
        Ok(Encoder { unloaded_parameters: width * width + width, ..plain })
    },
};

const DISTILBERT: Family = Family {
    model_type: "distilbert",
    defaults: || {
        json!({
            "vocab_size": 30522, "dim": 768, "n_layers": 6, "n_heads": 12, "hidden_dim": 3072, "activation": "gelu",
            "max_position_embeddings": 512, "initializer_range": 0.02, "pad_token_id": 0,
        })
    },
    build: |config, weights| {
        only_f32("DistilBERT", weights.dtype())?;
        let model = distilbert::DistilBertModel::load(weights, &config.parse()?)?;
        // Here a 1 hides a position.
        Ok(encoder(tokens(config)?, move |ids| {
            model.forward(ids, &Tensor::zeros(ids.dim(1)?, DType::U8, ids.device())?)
        }))
    },
};

const T5: Family = Family {
    model_type: "t5",
    defaults: || {
        json!({
            "vocab_size": 32128, "d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8,
            "relative_attention_num_buckets": 32, "dropout_rate": 0.1, "layer_norm_epsilon": 1e-6,
            "initializer_factor": 1.0, "feed_forward_proj": "relu", "is_encoder_decoder": true,
            "pad_token_id": 0, "eos_token_id": 1,
        })
    },
    build: |config, weights| {
        let (own, start): (t5::Config, _) = (config.parse()?, start(config));
        if !own.is_encoder_decoder {
            let mut model = t5::T5EncoderModel::load(weights, &own)?;
            return Ok(encoder(tokens(config)?, move |ids| model.forward(ids)));
        }
        // With a tied head, candle multiplies by the root of the width where T5 divides by it.
        let divides =
            config.get("scale_decoder_outputs").as_bool().unwrap_or(own.tie_word_embeddings);
        let scale = (own.d_model as f64)
            .sqrt()
            .powi(-i32::from(own.tie_word_embeddings) - i32::from(divides));
        let mut model = t5::T5ForConditionalGeneration::load(weights, &own)?;
        Ok(encoder(tokens(config)?, move |ids| {
            let logits = model.forward(ids, &start(ids)?)?;
            model.clear_kv_cache();
            logits * scale
        }))
    },
};

const VIT: Family = Family {
    model_type: "vit",
    defaults: || {
        json!({
            "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072,
            "hidden_act": "gelu", "layer_norm_eps": 1e-12, "image_size": 224, "patch_size": 16, "num_channels": 3,
            "qkv_bias": true, "num_labels": 2,
        })
    },
    build: |config, weights| {
        let (side, _) = (config.size("image_size")?, config.size("patch_size")?);
        let model = vit::Model::new(&config.parse()?, classes(config)?, weights)?;
        Ok(encoder(Input::Values(vec![config.size("num_channels")?, side, side]), move |images| {
            model.forward(images)
        }))
    },
};

const RESNET: Family = Family {
    model_type: "resnet",
    defaults: || json!({ "depths": [3, 4, 6, 3], "layer_type": "bottleneck", "embedding_size": 64, "num_labels": 2 }),
    build: |config, weights| {
        let name = config.get("architecture").as_str().map_or_else(
            || {
                format!(
                    "{} {}",
                    config.get("layer_type").as_str().unwrap_or_default(),
                    config.get("depths")
                )
            },
            String::from,
        );
        let is_standard =
            config.get("embedding_size") == 64 && !config.is("downsample_in_bottleneck");
        let build = match name.as_str() {
            "resnet18" | "basic [2,2,2,2]" if is_standard => resnet::resnet18,
            "resnet34" | "basic [3,4,6,3]" if is_standard => resnet::resnet34,
            "resnet50" | "bottleneck [3,4,6,3]" if is_standard => resnet::resnet50,
            "resnet101" | "bottleneck [3,4,23,3]" if is_standard => resnet::resnet101,
            "resnet152" | "bottleneck [3,8,36,3]" if is_standard => resnet::resnet152,
            _ => {
                return Err(Failure::unsupported(
                    "candle has only the standard ResNets of 18, 34, 50, 101 and 152 layers",
                ));
            }
        };

        let model = build(classes(config)?, weights)?;
        Ok(encoder(Input::Values(vec![3, 224, 224]), move |images| model.forward(images)))
    },
};

/// The name that `transformers` has for one of torchvision's, which candle uses.
pub fn resnet_in_transformers(name: &str) -> String {
    let parts: Vec<&str> = name.split('.').collect();
    let index = |part: &str| {
        part.chars().last().and_then(|digit| digit.to_digit(10)).unwrap_or(1).saturating_sub(1)
    };
    let role = |part: &str| {
        if part.starts_with("conv") || part == "0" { "convolution" } else { "normalization" }
    };
    let block = |stage, block| format!("resnet.encoder.stages.{}.layers.{block}", index(stage));
    match parts[..] {
        ["fc", leaf] => format!("classifier.1.{leaf}"),
        [part, leaf] => format!("resnet.embedder.embedder.{}.{leaf}", role(part)),
        [stage, number, "downsample", part, leaf] => {
            format!("{}.shortcut.{}.{leaf}", block(stage, number), role(part))
        }
        [stage, number, part, leaf] => {
            format!("{}.layer.{}.{}.{leaf}", block(stage, number), index(part), role(part))
        }
        _ => name.into(),
    }
}

const WHISPER: Family = Family {
    model_type: "whisper",
    defaults: || {
        json!({
            "vocab_size": 51865, "num_mel_bins": 80, "d_model": 384, "encoder_layers": 4, "decoder_layers": 4,
            "encoder_attention_heads": 6, "decoder_attention_heads": 6, "max_source_positions": 1500,
            "max_target_positions": 448, "decoder_start_token_id": 50257,
        })
    },
    build: |config, weights| {
        only_f32("Whisper", weights.dtype())?;
        let (positions, start) = (config.size("max_source_positions")?, start(config));
        let mut model = whisper::model::Whisper::load(&weights, config.parse()?)?;
        let plain =
            encoder(Input::Values(vec![config.size("num_mel_bins")?, 2 * positions]), move |mel| {
                let audio = model.encoder.forward(mel, true)?;
                let hidden = model.decoder.forward(&start(mel)?, &audio, true)?;
                model.reset_kv_cache();
                model.decoder.final_linear(&hidden)
            });
        // The audio's positions, which candle computes.
        Ok(Encoder { unloaded_parameters: positions * config.size("d_model")?, ..plain })
    },
};

pub const FAMILIES: &[Family] = &[BERT, DISTILBERT, T5, VIT, RESNET, WHISPER];

pub fn find(model_type: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.model_type == model_type)
}
