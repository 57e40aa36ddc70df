//! Plain candle loops, with the system's allocator and no line of `runner`.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use candle_core::{D, DType, Device, Module, Result, Tensor};
use candle_nn::{Linear, VarBuilder};
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};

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
    let draw = |shape: &[usize]| Tensor::rand(-0.1f32, 0.1, shape, &Device::Cpu);
    let layer =
        |inputs, outputs| Ok(Linear::new(draw(&[outputs, inputs])?, Some(draw(&[outputs])?)));
    let layers =
        [layer(64, 256), layer(256, 256), layer(256, 5)].into_iter().collect::<Result<Vec<_>>>()?;
    let input = draw(&[batch, 64])?;
    let step = |_| {
        let (start, mut x) = (Instant::now(), input.clone());
        for layer in &layers[..2] {
            x = layer.forward(&x)?;
            x = x.relu()?;
        }
        black_box(layers[2].forward(&x)?);
        drop(x);
        Ok(start.elapsed().as_secs_f64())
    };
    Ok(median((0..3 + steps).map(step).collect::<Result<Vec<_>>>()?.split_off(3)))
}

/// Tokens per second after the first: the median of two generations that follow one for warming up.
fn decode(folder: &Path) -> Result<f64> {
    let config: LlamaConfig =
        serde_json::from_slice(&std::fs::read(folder.join("config.json"))?).unwrap();
    let (config, device) = (config.into_config(false), Device::Cpu);
    // SAFETY: nothing changes the file meanwhile.
    let weights = unsafe {
        VarBuilder::from_mmaped_safetensors(
            &[folder.join("model.safetensors")],
            DType::F32,
            &device,
        )
    }?;
    let model = Llama::load(weights, &config)?;
    let generate = |_| {
        let mut cache = Cache::new(true, DType::F32, &config, &device)?;
        let mut next = |tokens: &[u32], offset| {
            model
                .forward(&Tensor::new(tokens, &device)?.unsqueeze(0)?, offset, &mut cache)?
                .argmax(D::Minus1)?
                .to_vec1::<u32>()
        };
        // "The capital of France is"
        let mut token = next(&[504, 3575, 282, 4649, 314], 0)?;
        let start = Instant::now();
        for offset in 5..5 + 11 {
            token = next(&token, offset)?;
        }
        Ok(11.0 / start.elapsed().as_secs_f64())
    };
    Ok(median((0..3).map(generate).collect::<Result<Vec<_>>>()?.split_off(1)))
}
