use serde_json::json;

use super::*;
use crate::domain::case::{Mode, Precision};
use crate::kinds::networks::tests::{assert_close, build, context, small, values};
use crate::kinds::networks::{dqn, liquid, mamba2, ppo, tft, transformer};
use crate::model::{Data, Model, Weights};

fn set_up<M: Model>(
    model: &serde_json::Value,
    training: serde_json::Value,
    precision: Precision,
) -> (M, Vec<Tensor>, Trainer) {
    let cx = context(precision, Mode::Training);
    let weights = Weights::new(&cx, 0, None);
    let model: M = build(model, &weights);
    let batch = model.batch(7, &mut Data::new(0, &cx)).unwrap();
    (
        model,
        batch,
        Trainer::new(&serde_json::from_value(training).unwrap(), weights.into_ledger()).unwrap(),
    )
}

/// The loss, then each weight's gradient.
fn gradients<M: Model>(
    model: &serde_json::Value,
    training: serde_json::Value,
    precision: Precision,
) -> Vec<Tensor> {
    let (model, batch, mut trainer) = set_up::<M>(model, training, precision);
    let (loss, gradients) =
        trainer.finite_gradients(&|batch| model.loss(batch), &batch, &mut |_| Ok(())).unwrap();
    let store = gradients.into_store(&trainer.weights).unwrap();
    [loss]
        .into_iter()
        .chain(
            trainer
                .weights
                .iter()
                .map(|weight| store.get(weight.master()).expect(&weight.name).clone()),
        )
        .collect()
}

fn same_gradients<M: Model>(model: &serde_json::Value, training: serde_json::Value) {
    let plain = gradients::<M>(model, json!({}), Precision::F32);
    for (actual, expected) in
        gradients::<M>(model, training.clone(), Precision::F32).iter().zip(&plain)
    {
        assert_close(&training.to_string(), actual, expected, 1e-6);
    }
}

fn ways_to_fit_change_nothing<M: Model>(name: &str) {
    let mut model = small(name);
    // Dropout draws other masks for other shapes, but must draw the same ones in a second pass.
    same_gradients::<M>(&model, json!({ "checkpoint": true }));
    model["dropout"] = json!(0.0);
    for training in [
        json!({ "accumulate": 3 }),
        json!({ "accumulate": 99 }),
        json!({ "accumulate": 2, "checkpoint": true }),
    ] {
        same_gradients::<M>(&model, training);
    }
}

fn loss_falls<M: Model>(name: &str) {
    let ways = [Precision::F32, Precision::F16, Precision::Bf16, Precision::Int8, Precision::Int4]
        .map(|precision| (precision, json!({})));
    for (precision, training) in ways
        .into_iter()
        .chain([(Precision::F32, json!({ "optimizer": "sgd", "learning_rate": 0.1 }))])
    {
        let (model, batch, mut trainer) = set_up::<M>(&small(name), training.clone(), precision);
        let mut step = || {
            values(&trainer.step(&|batch| model.loss(batch), &batch, &mut |_| Ok(())).unwrap())[0]
        };
        let losses: Vec<f32> = (0..40).map(|_| step()).collect();
        assert!(
            losses[39] < losses[0] - 0.05 * losses[0].abs(),
            "{precision} {training}: {losses:?}"
        );
    }
}

fn mixed_precision_follows_f32<M: Model>(name: &str) {
    let flat = |precision| {
        gradients::<M>(&small(name), json!({}), precision)[1..]
            .iter()
            .flat_map(values)
            .collect::<Vec<f32>>()
    };
    let (exact, half) = (flat(Precision::F32), flat(Precision::F16));
    let distance: f32 = exact.iter().zip(&half).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (distance / exact.iter().map(|value| value * value).sum::<f32>()).sqrt();
    assert!(error < 0.05, "{name}: {error}");
}

macro_rules! for_each_network {
    ($($test:ident),+) => {$(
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
    )+};
}

for_each_network!(ways_to_fit_change_nothing, loss_falls, mixed_precision_follows_f32);

#[test]
fn an_overflow_lowers_the_loss_scale_and_the_step_still_updates() {
    let (model, batch, mut trainer) = set_up::<dqn::Dqn>(&json!({}), json!({}), Precision::F16);
    let before = values(trainer.weights[0].master());
    trainer.step(&|batch| model.loss(batch)? * 1000.0, &batch, &mut |_| Ok(())).unwrap();
    let after = values(trainer.weights[0].master());
    assert!(
        trainer.loss_scale < Some(FIRST_LOSS_SCALE)
            && after != before
            && after.iter().all(|value| value.is_finite())
    );
    assert_eq!(trainer.weights[0].master().dtype(), DType::F32);
}
