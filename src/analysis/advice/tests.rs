use crate::analysis::fixtures::{ended, ok, run};
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::source::{Method, Source};

fn advise(run: &Run) -> Vec<String> {
    super::advise(run).iter().map(ToString::to_string).collect()
}

fn advice_when_nothing_fits(spec: &str) -> Vec<String> {
    advise(&run(spec, &[], |_| ended(Outcome::Oom)))
}

/// A case fits only with `optimizer = "sgd"`.
fn fits_with_sgd(case: &Case) -> Record {
    if case.definition.params["optimizer"] == "sgd" {
        ok(Metric::PeakMemory.measured(100.0, Source::new(Method::Counted, "")))
    } else {
        ended(Outcome::Oom)
    }
}

#[test]
fn a_network_or_a_crate_in_training_is_told_to_sweep_its_savers() {
    for kind in ["dqn", "crate"] {
        let spec = format!(
            "[[model]]\nname = 'm'\nkind = '{kind}'\nmodes = ['training']\nbatch_sizes = [8]"
        );
        assert_eq!(
            advice_when_nothing_fits(&spec),
            ["m f32 training batch 8 is oom. \
              To find a safe batch and try other ways, add to the model: max_batch = true \
              and sweep = [{}, { accumulate = 4 }, \
              { checkpoint = true }, { optimizer = \"sgd\" }] \
              and precisions = [\"f32\", \"bf16\"]"]
        );
    }
}

#[test]
fn a_batch_of_one_is_not_told_to_split() {
    let advice = advice_when_nothing_fits("[[model]]\nkind = 'dqn'\nmodes = ['training']");
    assert!(advice[0].contains("sweep = [{}, { checkpoint = true }, "), "{advice:?}");
}

#[test]
fn an_ensemble_is_told_to_swap_its_members_unless_it_does() {
    let spec = "[[model]]\nkind = 'dqn'\n\
                [[model]]\nkind = 'ensemble'\n\
                params.members = [{ model = 'dqn' }, { model = 'dqn' }]\n";
    let advice = advice_when_nothing_fits(spec);
    let suggestion = "To try other ways, add to the model: max_resident = 1 # among its params";
    assert!(advice[1].ends_with(suggestion), "{advice:?}");

    let advice = advice_when_nothing_fits(&format!("{spec}params.max_resident = 1"));
    assert!(advice[1].ends_with("is oom."), "{advice:?}");
}

#[test]
fn a_crate_with_a_param_named_members_is_no_ensemble() {
    let advice = advice_when_nothing_fits("[[model]]\nkind = 'crate'\nparams.members = 3");
    let suggestion = r#"add to the model: precisions = ["f32", "f16", "int8", "int4"]"#;
    assert!(advice[0].ends_with(suggestion), "{advice:?}");
}

#[test]
fn a_networks_other_optimizer_is_a_safe_variant() {
    let spec = "[[model]]\nkind = 'dqn'\nmodes = ['training']\n\
                sweep = [{}, { optimizer = 'sgd' }]";
    let advice = advise(&run(spec, &[], fits_with_sgd));
    assert!(advice[0].ends_with("Safe instead: optimizer=sgd (100 B)."), "{advice:?}");
}

#[test]
fn a_commands_params_are_no_savers_whatever_their_names() {
    let spec = "[[model]]\nkind = 'command'\nmodes = ['training']\n\
                params.argv = ['train', '{optimizer}', '{checkpoint}']\n\
                sweep = [{ optimizer = 'adam', checkpoint = 'a.pt' }, \
                         { optimizer = 'sgd', checkpoint = 'b.pt' }]";
    let advice = advise(&run(spec, &[], fits_with_sgd));
    assert_eq!(advice.len(), 1, "{advice:?}");
    assert!(advice[0].ends_with("optimizer=adam is oom."), "{advice:?}");
}
