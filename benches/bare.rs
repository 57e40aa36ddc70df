//! Plain candle loops, with the system's allocator and no line of `runner`.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use candle_core::{D, DType, Device, Module, Result, Tensor};
use candle_nn::{Linear, VarBuilder};
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};

use crate::support::median;

pub fn main(arguments: &[String]) -> Result<f64> {
    match arguments {
        [name, folder] if name == "decode" => decode(Path::new(folder)),
        [name, batch, steps] if name == "dqn" => {
            dqn(batch.parse().unwrap(), steps.parse().unwrap())
        }
        _ => candle_core::bail!("there is no bare loop {arguments:?}"),
    }
}

/// The median seconds of the default DQN's forward pass, after three for warming up.
fn dqn(batch: usize, steps: usize) -> Result<f64> {
    let hidden_layers = [random_layer(64, 256)?, random_layer(256, 256)?];
    let head = random_layer(256, 5)?;
    let input = random_tensor(&[batch, 64])?;

    let warmups = 3;
    let mut seconds = Vec::with_capacity(warmups + steps);
    for _ in 0..warmups + steps {
        let start = Instant::now();
        let mut hidden = input.clone();
        for layer in &hidden_layers {
            hidden = layer.forward(&hidden)?;
            hidden = hidden.relu()?;
        }
        black_box(head.forward(&hidden)?);
        drop(hidden);
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(median(seconds.split_off(warmups)))
}

fn random_layer(inputs: usize, outputs: usize) -> Result<Linear> {
    Ok(Linear::new(random_tensor(&[outputs, inputs])?, Some(random_tensor(&[outputs])?)))
}

fn random_tensor(shape: &[usize]) -> Result<Tensor> {
    Tensor::rand(-0.1f32, 0.1, shape, &Device::Cpu)
}

/// Tokens per second: the median of two generations that follow one for warming up.
fn decode(folder: &Path) -> Result<f64> {
    let config: LlamaConfig =
        serde_json::from_slice(&std::fs::read(folder.join("config.json"))?).unwrap();
    let config = config.into_config(false);
    let files = [folder.join("model.safetensors")];
    // SAFETY: nothing changes the file meanwhile.
    let weights = unsafe { VarBuilder::from_mmaped_safetensors(&files, DType::F32, &Device::Cpu) }?;
    let model = Llama::load(weights, &config)?;

    generate(&model, &config)?;
    Ok(median([generate(&model, &config)?, generate(&model, &config)?]))
}

/// Generates once, and gives the tokens per second after the first token.
fn generate(model: &Llama, config: &Config) -> Result<f64> {
    // "The capital of France is"
    const PROMPT: [u32; 5] = [504, 3575, 282, 4649, 314];
    const TIMED_TOKENS: usize = 11;

    let mut cache = Cache::new(true, DType::F32, config, &Device::Cpu)?;
    let mut next_token = |tokens: &[u32], offset| {
        let input = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        model.forward(&input, offset, &mut cache)?.argmax(D::Minus1)?.to_vec1::<u32>()
    };
    let mut token = next_token(&PROMPT, 0)?;
    let start = Instant::now();
    for offset in PROMPT.len()..PROMPT.len() + TIMED_TOKENS {
        token = next_token(&token, offset)?;
    }
    Ok(TIMED_TOKENS as f64 / start.elapsed().as_secs_f64())
}
