//! One interface for candle-transformers' decoders, which share no trait of their own.

use candle_core::{Result, Tensor};

pub trait Decoder {
    /// Takes `[batch, tokens]` that follow `offset` earlier tokens, and gives the last position's
    /// logits as `[batch, vocabulary]`.
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> Result<Tensor>;

    /// Forgets the context, and frees its key-value cache.
    fn reset(&mut self);
}

type ForwardFn<M> = fn(&mut M, &Tensor, usize) -> Result<Tensor>;

struct Adapter<M> {
    model: M,
    forward: ForwardFn<M>,
    reset: fn(&mut M),
}

impl<M> Decoder for Adapter<M> {
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> Result<Tensor> {
        // Some models give `[batch, 1, vocabulary]`.
        (self.forward)(&mut self.model, tokens, offset)?.flatten_from(1)
    }

    fn reset(&mut self) {
        (self.reset)(&mut self.model);
    }
}

/// Makes a [`Decoder`] from a model and its two methods.
pub fn adapt<M: 'static>(model: M, forward: ForwardFn<M>, reset: fn(&mut M)) -> Box<dyn Decoder> {
    Box::new(Adapter { model, forward, reset })
}

/// Makes a [`Decoder`] from a model that has no method to clear its cache.
pub fn adapt_by_cloning<M: Clone + 'static>(model: M, forward: ForwardFn<M>) -> Box<dyn Decoder> {
    let model = ResetByCloning { current: model.clone(), unused: model, forward };
    adapt(model, ResetByCloning::forward, ResetByCloning::reset)
}

/// Resets a model by replacing it with a clone that has never run. Clones share their weights.
struct ResetByCloning<M> {
    current: M,
    unused: M,
    forward: ForwardFn<M>,
}

impl<M: Clone> ResetByCloning<M> {
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> Result<Tensor> {
        (self.forward)(&mut self.current, tokens, offset)
    }

    fn reset(&mut self) {
        self.current = self.unused.clone();
    }
}
