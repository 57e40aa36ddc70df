//! Activation checkpointing. In the forward pass, a segment keeps its input and drops its graph.
//! The backward pass then computes the segment again, so only one segment's activations are in
//! memory at a time.
//!
//! `Module::forward` has no argument for this, so the segments find the tape in a thread-local.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use candle_core::backprop::GradStore;
use candle_core::{DType, Module, Result, Tensor, Var};

use super::sum::add_to;

/// A block of a model that can be checkpointed, from [`Weights::segment`](crate::Weights::segment).
///
/// In training with `checkpoint = true`, the block's activations are dropped after its forward pass
/// and computed again for the backward pass. Otherwise a segment simply calls its block.
pub struct Segment(Rc<dyn Module>);

/// The calls to segments in one forward pass, in order.
#[derive(Default)]
pub struct Tape {
    calls: Vec<SegmentCall>,
}

/// All that is needed to repeat one call to a segment.
struct SegmentCall {
    block: Rc<dyn Module>,
    input: Tensor,
    /// A copy of the block's output, without its graph. The rest of the model uses this copy, so a
    /// backward pass stops here and leaves the output's gradient.
    output: Var,
    /// The dropout masks that the block drew, in order.
    masks: VecDeque<Tensor>,
}

/// What this thread's model is doing. Only `Recording` checkpoints a segment, so a segment inside
/// another runs as a plain block.
enum State {
    Off,
    /// In a checkpointed forward pass, outside any segment.
    Recording(Tape),
    /// Inside a segment in the forward pass, with the masks that it has drawn so far.
    FirstPass(VecDeque<Tensor>),
    /// Inside a segment that is computed again, with the masks that it has yet to reuse.
    SecondPass(VecDeque<Tensor>),
}

thread_local! {
    static STATE: RefCell<State> = const { RefCell::new(State::Off) };
}

/// Runs `work` in `state`. Gives its result, and the state as `work` left it.
fn run_in_state<T>(state: State, work: impl FnOnce() -> T) -> (T, State) {
    let outer_state = STATE.replace(state);
    let result = work();
    let final_state = STATE.replace(outer_state);
    (result, final_state)
}

/// Runs a forward pass, and gives its result and its tape. Unless `is_checkpointed`, the segments
/// keep their graphs and the tape is empty.
pub fn record<T>(is_checkpointed: bool, forward: impl FnOnce() -> T) -> (T, Tape) {
    let state = if is_checkpointed { State::Recording(Tape::default()) } else { State::Off };
    let (result, final_state) = run_in_state(state, forward);
    match final_state {
        State::Recording(tape) => (result, tape),
        _ => (result, Tape::default()),
    }
}

/// Draws a dropout mask. When a segment is computed again, gives the mask that it drew the first
/// time instead, since the gradients must be those of the same function.
pub fn draw_or_reuse_mask(draw: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
    STATE.with_borrow_mut(|state| match state {
        State::FirstPass(masks) => {
            let mask = draw()?;
            masks.push_back(mask.clone());
            Ok(mask)
        }
        State::SecondPass(masks) => match masks.pop_front() {
            Some(mask) => Ok(mask),
            None => draw(),
        },
        State::Off | State::Recording(_) => draw(),
    })
}

impl Segment {
    pub(crate) fn new(block: impl Module + 'static) -> Self {
        Self(Rc::new(block))
    }

    /// Runs the block, and keeps its output but none of its activations.
    fn first_pass(&self, input: &Tensor) -> Result<SegmentCall> {
        let block = &self.0;
        let (output, final_state) = run_in_state(State::FirstPass(VecDeque::new()), || {
            block.forward(input).map(|output| output.detach())
        });
        let masks = match final_state {
            State::FirstPass(masks) => masks,
            _ => VecDeque::new(),
        };
        let output = Var::from_tensor(&output?)?;
        Ok(SegmentCall { block: block.clone(), input: input.clone(), output, masks })
    }
}

impl Module for Segment {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let is_recording = STATE.with_borrow(|state| matches!(state, State::Recording(_)));
        if !is_recording {
            return self.0.forward(input);
        }
        let call = self.first_pass(input)?;
        let output = call.output.as_tensor().clone();
        STATE.with_borrow_mut(|state| {
            if let State::Recording(tape) = state {
                tape.calls.push(call);
            }
        });
        Ok(output)
    }
}

impl SegmentCall {
    /// Computes the block again, and gives `sum(output * output_gradient)`. By the chain rule, that
    /// scalar has the same gradients inside the block as the loss has.
    fn second_pass(self, output_gradient: Tensor) -> Result<Tensor> {
        let Self { block, input, output: first_output, masks } = self;
        drop(first_output);
        let (output, _) = run_in_state(State::SecondPass(masks), || block.forward(&input));
        (output? * output_gradient)?.to_dtype(DType::F32)?.sum_all()
    }
}

impl Tape {
    /// Runs the backward pass from `loss`, and then one through each segment. The segments go from
    /// last to first, so that the gradient of each one's output is complete when its turn comes.
    ///
    /// `take_gradients` is called after each pass, to take the weights' gradients from its store.
    pub fn backward(
        mut self,
        loss: Tensor,
        mut take_gradients: impl FnMut(&mut GradStore) -> Result<()>,
    ) -> Result<()> {
        let mut output_gradients: Vec<Option<Tensor>> = vec![None; self.calls.len()];
        take_gradients(&mut self.backward_from(loss, &mut output_gradients)?)?;
        while let Some(call) = self.calls.pop() {
            let Some(output_gradient) = output_gradients.pop().flatten() else {
                // The loss does not depend on this segment.
                continue;
            };
            let root = call.second_pass(output_gradient)?;
            take_gradients(&mut self.backward_from(root, &mut output_gradients)?)?;
        }
        Ok(())
    }

    /// Runs one backward pass. The gradients that reach the outputs of the remaining calls are
    /// added to `output_gradients`, and all others are returned.
    fn backward_from(
        &self,
        root: Tensor,
        output_gradients: &mut [Option<Tensor>],
    ) -> Result<GradStore> {
        let mut store = root.backward()?;
        // The root owns the graph, which holds the activations.
        drop(root);
        for (call, sum) in self.calls.iter().zip(output_gradients) {
            let gradient = store.remove(&call.output).map(|gradient| gradient.detach());
            if let Some(gradient) = gradient {
                add_to(sum, gradient)?;
            }
        }
        Ok(store)
    }
}
