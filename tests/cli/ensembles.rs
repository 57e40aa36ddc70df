//! Several models in one process.

use crate::support::*;

/// Three networks of about 4 MiB each, then `ensemble` with these further params.
fn project(params: &str) -> Project {
    let member =
        |name| format!("[[model]]\nname = '{name}'\nkind = 'dqn'\nparams.hidden = [1024, 1024]\n");
    Project::new(&format!(
        "[target]\nmemory = '100 MiB'\n[measure]\nmax_samples = 10\n[defaults]\nmodes = ['inference', 'training']\nbatch_sizes = [1, 2]\n\
         [[model]]\nkind = 'ensemble'\nparams = {{ members = ['a', {{ model = 'b' }}, {{ model = 'c', precision = 'int8', batch_size = 4 }}], {params} }}\n{}",
        ["a", "b", "c"].map(member).concat()
    ))
}

#[test]
fn an_ensemble_is_one_case_that_holds_all_its_members() {
    let project = project("");
    project.run(&["--only", "model=ensemble"]).exits(0).prints("1 case: 1 ok").prints("Headroom");
    project.predict(&["--only", "model=ensemble"]).exits(0);
    let (f32_bytes, matrices) = (4.0 * 1_121_285.0, 1_119_232.0);
    let weights = 3.0 * f32_bytes - matrices * (4.0 - 34.0 / 32.0);
    assert_eq!(project.values("ensemble", "weight_memory"), [weights; 2]);
    assert!(
        project.values("ensemble", "resident_memory").iter().all(|&resident| resident > weights)
    );
    assert_eq!(project.values("ensemble", "swap_time"), [0.0; 0]);

    project.run(&["--only", "model=ensemble", "--set", "b.hidden=2048"]).exits(0);
    project
        .runner(&["diff", DB, "--base", "1"])
        .prints("definition: members")
        .prints("b.hidden=[2048]");
}

#[test]
fn swapping_holds_only_so_many_members_and_its_time_is_measured() {
    let project = project("max_resident = 1");
    project.run(&["--only", "model=ensemble"]).exits(0);
    project.predict(&["--only", "model=ensemble"]).exits(0);
    project.run_on_gpu(&[], "cuda");
    let value = |metric| project.values("ensemble", metric);
    assert!(
        value("peak_memory").iter().all(|peak| (1.0..1.02).contains(&(peak / (4.0 * 1_121_285.0)))),
        "{:?}",
        value("peak_memory")
    );
    assert_eq!(value("peak_memory")[1], value("peak_memory")[2]);
    assert!(matches!(value("swap_time")[..], [seconds] if seconds > 0.0));
    assert!(value("leak_per_100_steps").iter().all(|leak| leak.abs() < 100_000.0));
}

#[test]
fn a_member_has_to_be_one_other_model() {
    let check = |keys: &str| {
        let spec = format!(
            "[[model]]\nkind = 'dqn'\n[[model]]\nkind = 'ppo'\nsweep.inputs = [1, 2]\n[[model]]\nkind = 'ensemble'\n{keys}"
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
