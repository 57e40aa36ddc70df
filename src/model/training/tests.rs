//! Tests the trainer on each of the built-in networks.

use candle_core::{DType, Tensor};
use serde_json::{Value, json};

use super::trainer::{INITIAL_LOSS_SCALE, Trainer};
use crate::domain::case::{Mode, Precision};
use crate::kinds::networks::tests::small_params;
use crate::kinds::networks::{dqn, liquid, mamba2, ppo, tft, transformer};
use crate::model::data::Data;
use crate::model::interface::Model;
use crate::model::testing::{assert_close, build, context, relative_error, values};
use crate::model::weights::Weights;

/// A prime, so that micro-batches differ in size.
const BATCH_SIZE: usize = 7;

/// A model that is ready to be trained on one batch.
struct Fixture<M> {
    model: M,
    batch: Vec<Tensor>,
    trainer: Trainer,
}

impl<M: Model> Fixture<M> {
    fn new(model_params: &Value, training_params: &Value, precision: Precision) -> Self {
        let cx = context(precision, Mode::Training);
        let weights = Weights::new(&cx, 0, None);
        let model: M = build(model_params, &weights);
        let batch = model.batch(BATCH_SIZE, &mut Data::new(0, &cx)).unwrap();
        let training_params = serde_json::from_value(training_params.clone()).unwrap();
        let trainer = Trainer::new(&training_params, weights.into_inventory().trained).unwrap();
        Self { model, batch, trainer }
    }

    /// Takes one step, and gives its loss.
    fn step(&mut self) -> f32 {
        let loss_fn = |batch: &[Tensor]| self.model.loss(batch);
        let loss = self.trainer.step(&loss_fn, &self.batch, &mut |_| Ok(())).unwrap();
        loss.to_scalar().unwrap()
    }

    /// Gives the loss, and the gradient of each weight.
    fn loss_and_gradients(mut self) -> (Tensor, Vec<Tensor>) {
        let loss_fn = |batch: &[Tensor]| self.model.loss(batch);
        let result = self.trainer.finite_gradients(&loss_fn, &self.batch, &mut |_| Ok(())).unwrap();
        let weights = self.trainer.weights();
        let store = result.gradients.into_store(weights).unwrap();
        let mut gradients = Vec::new();
        for weight in weights {
            gradients.push(store.get(weight.master()).expect(&weight.name).clone());
        }
        (result.loss, gradients)
    }
}

/// Asserts that `training_params` give the same loss and gradients as the default ones.
fn assert_same_gradients<M: Model>(model_params: &Value, training_params: &Value) {
    let (expected_loss, expected_gradients) =
        Fixture::<M>::new(model_params, &json!({}), Precision::F32).loss_and_gradients();
    let (loss, gradients) =
        Fixture::<M>::new(model_params, training_params, Precision::F32).loss_and_gradients();
    let what = training_params.to_string();
    assert_close(&what, &loss, &expected_loss, 1e-6);
    for (gradient, expected) in gradients.iter().zip(&expected_gradients) {
        assert_close(&what, gradient, expected, 1e-6);
    }
}

fn accumulating_and_checkpointing_change_no_gradient<M: Model>(name: &str) {
    let mut params = small_params(name);
    // Dropout is on here, to show that a segment reuses its masks when it is computed again.
    assert_same_gradients::<M>(&params, &json!({ "checkpoint": true }));

    // Micro-batches have other shapes, for which dropout would draw other masks.
    params["dropout"] = json!(0.0);
    assert_same_gradients::<M>(&params, &json!({ "accumulate": 3 }));
    assert_same_gradients::<M>(&params, &json!({ "accumulate": 99 }));
    assert_same_gradients::<M>(&params, &json!({ "accumulate": 2, "checkpoint": true }));
}

fn loss_falls<M: Model>(name: &str) {
    let cases = [
        (Precision::F32, json!({})),
        (Precision::F16, json!({})),
        (Precision::Bf16, json!({})),
        (Precision::Int8, json!({})),
        (Precision::Int4, json!({})),
        (Precision::F32, json!({ "optimizer": "sgd", "learning_rate": 0.1 })),
    ];
    for (precision, training_params) in cases {
        let mut fixture = Fixture::<M>::new(&small_params(name), &training_params, precision);
        let losses: Vec<f32> = (0..40).map(|_| fixture.step()).collect();
        let first = losses[0];
        let last = losses[losses.len() - 1];
        assert!(last < first - 0.05 * first.abs(), "{precision} {training_params}: {losses:?}");
    }
}

/// The gradients of all the weights of a small network, as one vector.
fn gradient_vector<M: Model>(name: &str, precision: Precision) -> Vec<f32> {
    let fixture = Fixture::<M>::new(&small_params(name), &json!({}), precision);
    let (_, gradients) = fixture.loss_and_gradients();
    gradients.iter().flat_map(values).collect()
}

fn mixed_precision_follows_f32<M: Model>(name: &str) {
    let in_f32 = gradient_vector::<M>(name, Precision::F32);
    let in_f16 = gradient_vector::<M>(name, Precision::F16);
    let error = relative_error(&in_f16, &in_f32);
    assert!(error < 0.05, "{name}: {error}");
}

/// Makes a test that calls the generic function `$test` with each network.
macro_rules! test_each_network {
    ($test:ident) => {
        mod $test {
            use super::*;

            #[test]
            fn in_every_network() {
                $test::<dqn::Dqn>("dqn");
                $test::<ppo::Ppo>("ppo");
                $test::<liquid::Liquid>("liquid");
                $test::<mamba2::Mamba2>("mamba2");
                $test::<transformer::Transformer>("transformer");
                $test::<tft::Tft>("tft");
            }
        }
    };
}

test_each_network!(accumulating_and_checkpointing_change_no_gradient);
test_each_network!(loss_falls);
test_each_network!(mixed_precision_follows_f32);

#[test]
fn an_overflow_lowers_the_loss_scale_and_the_step_still_updates() {
    let Fixture { model, batch, mut trainer } =
        Fixture::<dqn::Dqn>::new(&json!({}), &json!({}), Precision::F16);
    let before = values(trainer.weights()[0].master());

    let huge_loss = |batch: &[Tensor]| model.loss(batch)? * 1000.0;
    trainer.step(&huge_loss, &batch, &mut |_| Ok(())).unwrap();

    let master = trainer.weights()[0].master();
    let after = values(master);
    assert!(trainer.loss_scale().unwrap() < INITIAL_LOSS_SCALE);
    assert_ne!(after, before);
    assert!(after.iter().all(|value| value.is_finite()));
    assert_eq!(master.dtype(), DType::F32);
}
