//! The image classifiers: ViT and ResNet.

use candle_core::Module;
use candle_nn::VarBuilder;
use candle_transformers::models::{resnet, vit};
use serde_json::{Value, json};

use super::family::{Encoder, Family, Input};
use crate::kinds::pretrained::config::Config;
use crate::recorder::Failure;

pub const VIT: Family = Family { model_type: "vit", defaults: vit_defaults, build: build_vit };

pub const RESNET: Family =
    Family { model_type: "resnet", defaults: resnet_defaults, build: build_resnet };

/// `[channels, height, width]`, as in ImageNet.
const RESNET_IMAGE_SHAPE: [usize; 3] = [3, 224, 224];
/// The number of channels after the first convolution of a standard ResNet.
const RESNET_STEM_CHANNELS: usize = 64;

fn vit_defaults() -> Value {
    json!({
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "image_size": 224,
        "patch_size": 16,
        "num_channels": 3,
        "qkv_bias": true,
        "num_labels": 2,
    })
}

fn resnet_defaults() -> Value {
    json!({
        "depths": [3, 4, 6, 3],
        "layer_type": "bottleneck",
        "embedding_size": 64,
        "num_labels": 2,
    })
}

fn build_vit(config: &Config, weights: VarBuilder<'static>) -> Result<Encoder, Failure> {
    let image_size = config.size("image_size")?;
    // candle divides by the patch size, so it must not be 0.
    config.size("patch_size")?;
    let model = vit::Model::new(&config.parse()?, class_count(config)?, weights)?;
    let shape = vec![config.size("num_channels")?, image_size, image_size];
    Ok(Encoder::new(Input::Floats { shape }, move |images| model.forward(images)))
}

fn build_resnet(config: &Config, weights: VarBuilder<'static>) -> Result<Encoder, Failure> {
    let is_standard = config.get("embedding_size") == RESNET_STEM_CHANNELS
        && !config.is_true("downsample_in_bottleneck");
    if !is_standard {
        return Err(nonstandard_resnet());
    }
    let build = match resnet_variant(config).as_str() {
        "resnet18" | "basic [2,2,2,2]" => resnet::resnet18,
        "resnet34" | "basic [3,4,6,3]" => resnet::resnet34,
        "resnet50" | "bottleneck [3,4,6,3]" => resnet::resnet50,
        "resnet101" | "bottleneck [3,4,23,3]" => resnet::resnet101,
        "resnet152" | "bottleneck [3,8,36,3]" => resnet::resnet152,
        _ => return Err(nonstandard_resnet()),
    };
    let model = build(class_count(config)?, weights)?;
    let shape = RESNET_IMAGE_SHAPE.to_vec();
    Ok(Encoder::new(Input::Floats { shape }, move |images| model.forward(images)))
}

/// `resnet18` for a config of timm, and `basic [2,2,2,2]` for the same one of `transformers`.
fn resnet_variant(config: &Config) -> String {
    if let Some(name) = config.get("architecture").as_str() {
        return name.to_owned();
    }
    let layer_type = config.get("layer_type").as_str().unwrap_or_default();
    format!("{layer_type} {}", config.get("depths"))
}

fn nonstandard_resnet() -> Failure {
    Failure::unsupported("candle has only the standard ResNets of 18, 34, 50, 101 and 152 layers")
}

fn class_count(config: &Config) -> Result<usize, Failure> {
    if let Some(labels) = config.get("id2label").as_object() {
        return Ok(labels.len());
    }
    config.size("num_classes").or_else(|_| config.size("num_labels"))
}
