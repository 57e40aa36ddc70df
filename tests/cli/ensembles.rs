//! Several models in one process.

use crate::support::*;

/// The weights of one member in f32.
const MEMBER_BYTES: f64 = 4.0 * 1_121_285.0;

/// An ensemble with these further params, and its three members of about 4 MiB each.
fn project(params: &str) -> Project {
    let mut spec = format!(
        "
        [target]
        memory = '100 MiB'
        [measure]
        max_samples = 10
        [defaults]
        modes = ['inference', 'training']
        batch_sizes = [1, 2]
        [[model]]
        kind = 'ensemble'
        [model.params]
        members = ['a', {{ model = 'b' }}, {{ model = 'c', precision = 'int8', batch_size = 4 }}]
        {params}
        "
    );
    for name in ["a", "b", "c"] {
        spec +=
            &format!("[[model]]\nname = '{name}'\nkind = 'dqn'\nparams.hidden = [1024, 1024]\n");
    }
    Project::new(&spec)
}

#[test]
fn an_ensemble_is_one_case_that_holds_all_its_members() {
    let project = project("");
    project
        .run(&["--only=model=ensemble", "--all"])
        .exits(0)
        .prints("1 case: 1 ok")
        .prints("Headroom");
    project.predict(&["--only", "model=ensemble"]).exits(0);
    // The int8 member keeps each 32 elements of its matrices in 34 bytes.
    let matrix_elements = 1_119_232.0;
    let weights = 3.0 * MEMBER_BYTES - matrix_elements * (4.0 - 34.0 / 32.0);
    assert_eq!(project.values("ensemble", "weight_memory"), [weights; 2]);
    assert!(
        project.values("ensemble", "resident_memory").iter().all(|&resident| resident > weights)
    );
    assert!(project.values("ensemble", "swap_time").is_empty());

    project.run(&["--only", "model=ensemble", "--set", "b.hidden=2048"]).exits(0);
    project
        .runner(&["diff", DB, "--base", "1"])
        .prints("definition: members")
        .prints("b.hidden=[2048]");
}

#[test]
fn show_names_the_members_without_their_params() {
    let project = project("");
    project.run(&["--only", "model=ensemble"]).exits(0);
    let members = "members=a f32 batch 1, b f32 batch 1, c int8 batch 4";
    project.runner(&["show", DB]).exits(0).prints(members);
}

#[test]
fn swapping_holds_only_so_many_members_and_its_time_is_measured() {
    let project = project("max_resident = 1");
    project.run(&["--only", "model=ensemble"]).exits(0);
    project.predict(&["--only", "model=ensemble"]).exits(0);
    project.run_on_gpu(&[], "cuda");

    let values = |metric| project.values("ensemble", metric);
    let peaks = values("peak_memory");
    assert!(peaks.iter().all(|peak| (1.0..1.02).contains(&(peak / MEMBER_BYTES))), "{peaks:?}");
    assert_eq!(peaks[1], peaks[2]);
    assert!(matches!(values("swap_time")[..], [seconds] if seconds > 0.0));
    assert!(values("leak_per_100_steps").iter().all(|leak| leak.abs() < 100_000.0));
}

#[test]
fn a_member_has_to_be_one_other_model() {
    let check = |keys: &str| {
        let spec = format!(
            "
            [[model]]
            kind = 'dqn'
            [[model]]
            kind = 'ppo'
            sweep.inputs = [1, 2]
            [[model]]
            kind = 'ensemble'
            {keys}
            "
        );
        Project::new(&spec).runner(&["check", "spec.toml"]).exits(2)
    };
    check("params.members = ['dqm']").logs("did you mean `dqn`?");
    check("params.members = ['ensemble']").logs("no model that can be a member");
    check("params.members = ['ppo']").logs("has a sweep");
    check("params.members = [{ model = 'dqn', batch = 2 }]").logs("did you mean `batch_size`?");
    check("params.members = ['dqn']\nbatch_sizes = [1, 2]").logs("takes no `batch_sizes`");
    check("").logs("`params` is missing");
}
