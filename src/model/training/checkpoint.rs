//! Activation checkpointing: a segment keeps its input and drops its graph, and the backward pass
//! computes it again.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use candle_core::backprop::GradStore;
use candle_core::{DType, Module, Result, Tensor, Var};

/// A block that `checkpoint = true` computes twice, from [`Weights::segment`](crate::Weights::segment).
/// Otherwise it is just the block.
pub struct Segment(Rc<dyn Module>);

struct Entry {
    block: Rc<dyn Module>,
    input: Tensor,
    /// Stands in for the block's output, and so gets its gradient.
    leaf: Var,
    masks: VecDeque<Tensor>,
}

/// The segments of one forward pass, in order.
#[derive(Default)]
pub struct Tape(Vec<Entry>);

/// What this thread's model is in the middle of. Segments inside a segment are plain blocks.
enum State {
    Plain,
    Recording(Tape),
    /// Inside a segment, for the first time or again, with the random masks that it has drawn.
    FirstPass(VecDeque<Tensor>),
    SecondPass(VecDeque<Tensor>),
}

thread_local! {
    static STATE: RefCell<State> = const { RefCell::new(State::Plain) };
}

/// Runs `work` in a state, and gives that state back as `work` left it.
fn in_state<T>(state: State, work: impl FnOnce() -> T) -> (T, State) {
    let outer = STATE.replace(state);
    let result = work();
    (result, STATE.replace(outer))
}

pub fn record<T>(is_on: bool, forward: impl FnOnce() -> T) -> (T, Tape) {
    match in_state(if is_on { State::Recording(Tape::default()) } else { State::Plain }, forward) {
        (result, State::Recording(tape)) => (result, tape),
        (result, _) => (result, Tape::default()),
    }
}

/// Draws a random mask, or in a second pass gives the one that the first drew.
pub fn same_again(draw: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
    STATE.with_borrow_mut(|state| match state {
        State::FirstPass(masks) => draw().inspect(|mask| masks.push_back(mask.clone())),
        State::SecondPass(masks) => masks.pop_front().map_or_else(draw, Ok),
        State::Plain | State::Recording(_) => draw(),
    })
}

impl Segment {
    pub(crate) fn new(block: impl Module + 'static) -> Self {
        Self(Rc::new(block))
    }
}

impl Module for Segment {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        if !STATE.with_borrow(|state| matches!(state, State::Recording(_))) {
            return self.0.forward(input);
        }
        let (output, state) = in_state(State::FirstPass(VecDeque::new()), || {
            self.0.forward(input).map(|output| output.detach())
        });
        let masks = if let State::FirstPass(masks) = state { masks } else { VecDeque::new() };
        let entry = Entry {
            block: self.0.clone(),
            input: input.clone(),
            leaf: Var::from_tensor(&output?)?,
            masks,
        };
        let output = entry.leaf.as_tensor().clone();
        STATE.with_borrow_mut(|state| {
            if let State::Recording(tape) = state {
                tape.0.push(entry);
            }
        });
        Ok(output)
    }
}

impl Tape {
    /// The backward pass from `loss`, and then one for each segment from the last, whose output's
    /// gradient is complete by then. `collect` takes the weights' gradients out of each.
    pub fn backward(
        mut self,
        loss: Tensor,
        mut collect: impl FnMut(&mut GradStore) -> Result<()>,
    ) -> Result<()> {
        let mut arrived: Vec<Option<Tensor>> = vec![None; self.0.len()];
        let mut root = Some(loss);
        loop {
            if let Some(mut store) = root.take().map(|root| root.backward()).transpose()? {
                for (entry, sum) in self.0.iter().zip(&mut arrived) {
                    if let Some(gradient) =
                        store.remove(&entry.leaf).map(|gradient| gradient.detach())
                    {
                        *sum =
                            Some(sum.take().map_or(Ok(gradient.clone()), |sum| sum + &gradient)?);
                    }
                }
                collect(&mut store)?;
            }
            let Some(Entry { block, input, masks, .. }) = self.0.pop() else { return Ok(()) };
            if let Some(gradient) = arrived.pop().flatten() {
                let (output, _) = in_state(State::SecondPass(masks), || block.forward(&input));
                root = Some((output? * gradient)?.to_dtype(DType::F32)?.sum_all()?);
            }
        }
    }
}
