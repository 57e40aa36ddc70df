//! The chunked scan (SSD) of `h_t = exp(a_t) h_{t-1} + x_t B_tᵀ`, `y_t = h_t C_t`.
//!
//! Inside a chunk, the recurrence is computed as masked attention. Only the state `h` passes from
//! one chunk to the next.

use candle_core::{DType, Result, Tensor};

pub struct ScanInputs {
    /// `[batch, time, heads, head_dim]`, already multiplied by the step size.
    pub x: Tensor,
    /// `a`: `[batch, time, heads]`, never positive.
    pub log_decay: Tensor,
    /// `[batch, time, d_state]`, like `c`. With one group, all heads share them.
    pub b: Tensor,
    pub c: Tensor,
}

/// Gives `y`: `[batch, time, heads, head_dim]`.
pub fn chunked_scan(inputs: &ScanInputs, chunk_size: usize) -> Result<Tensor> {
    let time = inputs.x.dim(1)?;
    let mut state: Option<Tensor> = None; // [batch, heads, d_state, head_dim]
    let mut outputs = Vec::new();
    for start in (0..time).step_by(chunk_size) {
        let length = chunk_size.min(time - start);
        let chunk = Chunk::new(inputs, start, length)?;

        let causal_mask = Tensor::tril2(length, DType::F32, chunk.x.device())?;
        let decay = chunk.decay_between_steps(&causal_mask)?;
        let scores = chunk.scores(&causal_mask)?;
        let mut y = decay.broadcast_mul(&scores)?.matmul(&chunk.x)?; // The shape of `chunk.x`.
        if let Some(state) = &state {
            y = chunk.add_output_of_state(y, state)?;
        }
        outputs.push(y.transpose(1, 2)?);

        let is_last_chunk = start + length == time;
        if !is_last_chunk {
            state = Some(chunk.state_at_end(state)?);
        }
    }
    Tensor::cat(&outputs, 1)
}

/// The inputs of `length` consecutive time steps.
struct Chunk {
    /// `[batch, heads, length, head_dim]`.
    x: Tensor,
    /// `[batch, length, d_state]`, like `c`.
    b: Tensor,
    c: Tensor,
    /// The log of the decay from the chunk's start through each step: `[batch, heads, length, 1]`.
    log_decay_sums: Tensor,
}

impl Chunk {
    fn new(inputs: &ScanInputs, start: usize, length: usize) -> Result<Self> {
        let steps_of = |tensor: &Tensor| tensor.narrow(1, start, length);
        let x = steps_of(&inputs.x)?.transpose(1, 2)?.contiguous()?;
        let b = steps_of(&inputs.b)?.contiguous()?;
        let c = steps_of(&inputs.c)?.contiguous()?;
        let log_decay_sums =
            steps_of(&inputs.log_decay)?.transpose(1, 2)?.contiguous()?.cumsum(2)?.unsqueeze(3)?;
        Ok(Self { x, b, c, log_decay_sums })
    }

    /// The decay from each step to each later one: `[batch, heads, length, length]`.
    fn decay_between_steps(&self, causal_mask: &Tensor) -> Result<Tensor> {
        let sums = &self.log_decay_sums;
        // The exponents for future steps are positive, and would overflow without the mask.
        sums.broadcast_sub(&sums.t()?)?.broadcast_mul(causal_mask)?.exp()
    }

    /// `C Bᵀ`, with zeros for future steps: `[batch, 1, length, length]`.
    fn scores(&self, causal_mask: &Tensor) -> Result<Tensor> {
        self.c.matmul(&self.b.t()?)?.broadcast_mul(causal_mask)?.unsqueeze(1)
    }

    /// Adds to `y` what each step reads from the state that the earlier chunks left.
    fn add_output_of_state(&self, y: Tensor, state: &Tensor) -> Result<Tensor> {
        y + self.c.unsqueeze(1)?.broadcast_mul(&self.log_decay_sums.exp()?)?.matmul(state)?
    }

    /// The state after the chunk's last step. The first chunk starts from no state.
    fn state_at_end(&self, state_at_start: Option<Tensor>) -> Result<Tensor> {
        let sums = &self.log_decay_sums;
        let last_sum = sums.narrow(2, sums.dim(2)? - 1, 1)?;
        // Each step's `B`, decayed to the chunk's end: [batch, heads, length, d_state].
        let decayed_b =
            self.b.unsqueeze(1)?.broadcast_mul(&last_sum.broadcast_sub(sums)?.exp()?)?;
        let from_inputs = decayed_b.t()?.matmul(&self.x)?;
        match state_at_start {
            Some(state) => state.broadcast_mul(&last_sum.exp()?)? + from_inputs,
            None => Ok(from_inputs),
        }
    }
}
