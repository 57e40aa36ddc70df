//! The CPU's meter, on workloads whose memory is known.

use crate::support::*;

#[test]
fn a_spike_of_one_millisecond_is_reported_to_the_byte() {
    let held = "resident_bytes = 3000017, step_ms = 1";
    let project = Project::new(
        &(synthetic("flat", held) + &synthetic("spiky", &format!("{held}, spike_bytes = 1234567"))),
    );
    project.run(&[]).exits(0);
    let value = |model, metric| project.values(model, metric)[0];
    assert_eq!(value("spiky", "peak_memory") - value("spiky", "resident_memory"), 1_234_567.0);
    assert_eq!(value("spiky", "peak_memory") - value("flat", "peak_memory"), 1_234_567.0);
    // The rest is the workload's own struct: nothing of the harness is counted.
    assert!((0.0..256.0).contains(&(value("flat", "peak_memory") - 3_000_017.0)));
}

#[test]
fn peaks_repeat_whatever_ran_before() {
    let settings = "
        [measure]
        max_samples = 5
        [defaults]
        modes = ['inference', 'training']
        precisions = ['f32', 'f16', 'int4']
        batch_sizes = [1, 16]
        exclude = { mode = 'training', precision = ['f16', 'int4'] }
    ";
    let models = "
        [[model]]
        kind = 'dqn'
        [[model]]
        kind = 'mamba2'
        params = { d_model = 64, layers = 2, seq_len = 16 }
    ";
    let project = Project::new(&format!("{settings}{models}"));
    project.run(&[]).exits(0);
    project.write(
        "spec.toml",
        format!("{settings}{}{models}", synthetic("hog", "resident_bytes = 200000000")),
    );
    project.run(&[]).exits(0);
    let spreads: Vec<f64> = project.column(
        "SELECT max(value) / min(value) - 1 FROM results
         WHERE metric = 'peak_memory' AND model != 'hog'
         GROUP BY model, precision, mode, batch_size HAVING count(*) = 2",
    );
    assert_eq!(spreads.len(), 16);
    assert!(spreads.iter().all(|&spread| spread <= 0.01), "{spreads:?}");
}

#[test]
fn the_f32_original_is_no_part_of_a_narrower_case() {
    let spec = "
        [measure]
        max_samples = 2
        [[model]]
        kind = 'dqn'
        precisions = 'f16'
        params.hidden = [4096, 4096]
    ";
    let project = Project::new(spec);
    project.run(&[]).exits(0);
    let value = |metric| project.values("dqn", metric)[0];
    assert_eq!(value("weight_memory"), 2.0 * value("parameters"));
    assert!(value("peak_memory") < 1.1 * value("weight_memory"));
    assert!((1.0..2.0).contains(&(value("process_memory") / value("weight_memory"))));
}
