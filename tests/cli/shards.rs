//! Which shards `merge` joins, and how it then exits.

use std::fs::{self, File};
use std::time::SystemTime;

use rusqlite::Connection;

use crate::support::*;

const MERGE: [&str; 4] = ["merge", DB, "1.db", "2.db"];

/// Runs one of two shards into a database of its own.
fn run_shard(project: &Project, index: usize, flags: &[&str]) -> Outcome {
    project.run(&[&[&*format!("--shard={index}/2"), &format!("--db={index}.db")], flags].concat())
}

fn change(project: &Project, database: &str, statements: &str) {
    Connection::open(project.path(database)).unwrap().execute_batch(statements).unwrap();
}

/// Its threshold fails, but only the joined run can tell.
fn failing_when_joined() -> Project {
    let models =
        synthetic("small", "resident_bytes = 100") + &synthetic("big", "resident_bytes = 900000");
    Project::new(&format!(
        "{models}[[threshold]]\nmetric = 'peak_memory'\nversus.model = 'small'\nmax_ratio = 2"
    ))
}

fn command(name: &str, argv: &str) -> String {
    format!("[[model]]\nname = '{name}'\nkind = 'command'\nparams.argv = [{argv}]\n")
}

/// Two models, each with a script of its own.
fn two_scripts() -> Project {
    let project = Project::new(&(command("a", "'sh', 'a.sh'") + &command("b", "'sh', 'b.sh'")));
    project.write("a.sh", "true");
    project.write("b.sh", "true");
    project
}

#[test]
fn a_cancelled_try_hides_neither_the_joined_run_nor_its_failure() {
    let project = failing_when_joined();
    for index in [1, 2, 2] {
        run_shard(&project, index, &[]).exits(0);
    }
    change(&project, "2.db", "UPDATE runs SET status = 'interrupted' WHERE id = 2");
    project.runner(&MERGE).exits(1).prints("Joined 2 shards");
    project.runner(&MERGE).exits(1).prints("Result: failed");
    let newest = project.runner(&["export", DB, "--format=json"]).exits(0).json();
    assert_eq!(newest["run"]["joins"].as_array().unwrap().len(), 2);
}

#[test]
fn with_a_shard_missing_those_present_decide() {
    let threshold = "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'";
    for (params, code) in
        [("resident_bytes = 100", 0), ("resident_bytes = 9000000", 1), ("fault = 'panic'", 3)]
    {
        let project = Project::new(&(synthetic("a", params) + &synthetic("b", "") + threshold));
        run_shard(&project, 1, &[]).exits(code);
        project.runner(&["merge", DB, "1.db"]).exits(code).logs("finished shard 2/2");

        change(&project, "1.db", "UPDATE runs SET status = 'unfinished'; DELETE FROM judgements");
        project.runner(&["merge", "killed.db", "1.db"]).exits(code).logs("shard 1/2, 2/2");
    }
}

#[test]
fn the_sets_for_two_targets_are_joined_apart_and_the_worse_decides() {
    let threshold = "[[threshold]]\nmetric = 'target_share'\nmax = '50%'";
    let models =
        synthetic("a", "resident_bytes = 100") + &synthetic("b", "resident_bytes = 7000000");
    let project = Project::empty();
    for (memory, code) in [("10 MiB", 1), ("1 GiB", 0)] {
        let target = format!("[target]\nmemory = '{memory}'\noverhead = '0 MiB'\n");
        project.write("spec.toml", target + &models + threshold);
        run_shard(&project, 1, &[]).exits(0);
        run_shard(&project, 2, &[]).exits(code);
    }
    // `--gpu` changes the target of a prediction, and leaves the spec's text as it is.
    for database in ["1.db", "2.db"] {
        change(&project, database, "UPDATE runs SET spec_text = ''");
    }
    project.runner(&MERGE).exits(1).prints("now holds 2");
    project.runner(&MERGE).exits(1).prints("now holds 2");
}

#[test]
fn sets_that_ran_side_by_side_do_not_mix() {
    let project = two_scripts();
    for (index, label) in [(1, "east"), (1, "west"), (2, "west"), (2, "east")] {
        run_shard(&project, index, &["--label", label]).exits(0);
    }
    project.runner(&MERGE).exits(0);
    assert_eq!(project.column::<String>("SELECT label FROM runs ORDER BY 1"), ["east", "west"]);
}

#[test]
fn a_shard_that_is_tried_again_replaces_its_failure() {
    let project = Project::new(&(command("a", "'true'") + &command("b", "'sh', '-c', 'cd ready'")));
    run_shard(&project, 1, &[]).exits(0);
    run_shard(&project, 2, &[]).exits(3);
    fs::create_dir(project.path("ready")).unwrap();
    run_shard(&project, 2, &[]).exits(0);
    project.runner(&MERGE).exits(0).prints("Joined 2 shards");

    // The failed try is still in the output, and must not be taken for the newest.
    run_shard(&project, 1, &[]).exits(0);
    project.runner(&MERGE).exits(0).prints("Joined 2 shards");
    project.runner(&MERGE).exits(0).prints("now holds 3");
}

#[test]
fn shards_of_different_code_are_refused_until_they_are_run_again() {
    for script in ["a.sh", "b.sh"] {
        let project = two_scripts();
        run_shard(&project, 1, &[]).exits(0);
        project.write(script, "true # edited");
        run_shard(&project, 2, &[]).exits(0);
        project
            .runner(&MERGE)
            .exits(2)
            .logs(&format!("they differ in `{script}`"))
            .prints("now holds 2");

        run_shard(&project, 1, &[]).exits(0);
        project.runner(&MERGE).exits(0).prints("Joined 2 shards");
    }
}

#[test]
fn any_file_that_both_shards_read_is_compared() {
    let project = Project::new(&(command("m", "'sh', '-c', 'cat <data'") + "batch_sizes = [1, 2]"));
    for index in [1, 2] {
        project.write("data", index.to_string());
        run_shard(&project, index, &[]).exits(0);
    }
    project.runner(&MERGE).exits(2).logs("they differ in `data`");
}

#[test]
fn a_crate_is_compared_by_its_source() {
    // The crate is the third shard's, so nothing is built.
    let own_crate = "[[model]]\nname = 'c'\nkind = 'crate'\nparams.path = 'model'";
    let project = Project::new(&(synthetic("a", "") + &synthetic("b", "") + own_crate));
    project.write("model/Cargo.toml", "");
    project.write("model/src/layers/mod.rs", "// one");
    project.run(&["--shard=1/3", "--db=1.db"]).exits(0);
    project.write("model/target/log", "not source");
    project.run(&["--shard=2/3", "--db=2.db"]).exits(0);
    project.runner(&MERGE).exits(0).logs("finished shard 3/3");

    project.write("model/src/layers/mod.rs", "// two");
    project.run(&["--shard=2/3", "--db=2.db"]).exits(0);
    project.runner(&["merge", "other.db", "1.db", "2.db"]).exits(2).logs("the source of the crate");
}

#[test]
fn shards_of_different_commits_or_changes_are_refused() {
    let project = two_scripts();
    project.write("library.txt", "1");
    project.commit("first");
    project.write("library.txt", "2");
    run_shard(&project, 1, &["--quiet"]).exits(0);
    project.write("library.txt", "3");
    run_shard(&project, 2, &[]).exits(0);
    project.runner(&MERGE).exits(2).logs("they differ in the uncommitted changes");

    project.commit("second");
    run_shard(&project, 2, &[]).exits(0);
    project.runner(&MERGE).exits(2).logs("different commits");
}

#[test]
fn shards_of_the_same_code_join_wherever_they_ran() {
    let spec = command("m", "'./program', 'weights.gguf'") + "batch_sizes = [1, 2]";
    let here = Project::new(&spec);
    let there = Project::new(&spec);
    let program = fs::read("/bin/true").unwrap();
    for (project, build_id) in [(&here, b"one"), (&there, b"two")] {
        project.write("program", [&program[..], build_id].concat());
        project.set_mode("program", 0o755);
        project.write("weights.gguf", vec![7; 5_000_000]);
    }
    File::open(there.path("weights.gguf")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    run_shard(&here, 1, &[]).exits(0);
    run_shard(&there, 2, &[]).exits(0);
    fs::rename(there.path("2.db"), here.path("2.db")).unwrap();
    here.runner(&MERGE).exits(0).prints("Joined 2 shards").prints("different copies of `program`");

    // In one place, another binary is other code.
    fs::copy(there.path("program"), here.path("program")).unwrap();
    fs::remove_file(here.path("2.db")).unwrap();
    run_shard(&here, 2, &[]).exits(0);
    here.runner(&["merge", "other.db", "1.db", "2.db"]).exits(2).logs("differ in `program`");
}

#[test]
fn a_file_that_the_cases_write_is_not_their_code() {
    let project =
        Project::new(&(command("m", "'sh', 'job.sh', 'out.yaml'") + "batch_sizes = [1, 2]"));
    project.write("job.sh", "echo $$ > $1");
    project.write("out.yaml", "stale");
    File::open(project.path("out.yaml")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    run_shard(&project, 1, &[]).exits(0);
    run_shard(&project, 2, &[]).exits(0);
    project.runner(&MERGE).exits(0).prints("Joined 2 shards");
}

#[test]
fn shards_of_the_first_release_join_with_their_code_unchecked() {
    let project = two_scripts();
    project.write("b.sh", "true # another script");
    for index in [1, 2] {
        run_shard(&project, index, &[]).exits(0);
        change(
            &project,
            &format!("{index}.db"),
            "UPDATE runs SET shard = json_remove(shard, '$.code')",
        );
    }
    project.runner(&MERGE).exits(0).prints("Joined 2 shards").prints("was not checked");
}

/// Two cases, of which the first fails the threshold if it holds many bytes.
fn capped(bytes: u64, second_model: &str) -> String {
    synthetic("first", &format!("resident_bytes = {bytes}"))
        + &synthetic(second_model, "")
        + "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'"
}

#[test]
fn a_failed_shard_is_not_replaced_by_another_projects_spec_of_the_same_name() {
    let project = Project::new(&capped(9_000_000, "ours"));
    project.run(&["--shard", "1/2", "--db", "failed.db"]).exits(1);
    project.write("spec.toml", capped(1, "theirs"));
    project.run(&["--shard", "1/2", "--db", "1.db"]).exits(0);
    project.run(&["--shard", "2/2", "--db", "2.db"]).exits(0);
    project.runner(&["merge", "all.db", "failed.db", "1.db", "2.db"]).exits(1);
}

#[test]
fn a_failed_shard_from_an_earlier_merge_is_judged_with_its_partner() {
    let project = Project::new(&capped(9_000_000, "second"));
    project.run(&["--shard", "1/3", "--db", "1.db"]).exits(1);
    project.run(&["--shard", "2/3", "--db", "2.db"]).exits(0);
    project.runner(&["merge", "all.db", "1.db"]).exits(1);
    project.runner(&["merge", "all.db", "2.db"]).exits(1);
}

#[test]
fn an_edit_to_prose_keeps_no_shards_apart() {
    let project = Project::new(&capped(1, "second"));
    project.write("README.md", "before");
    project.commit("first");
    project.run(&["--shard", "1/2", "--db", "1.db"]).exits(0);
    project.write("README.md", "after");
    project.run(&["--shard", "2/2", "--db", "2.db"]).exits(0);
    project.runner(&["merge", "all.db", "1.db", "2.db"]).exits(0).prints("Joined 2 shards");
}
