//! `--resume`, and the files that a command reads and writes.

use crate::support::*;

/// A model that runs `job.sh` in the folder `work` at batch sizes 1 and 2, with these arguments.
///
/// After `job`, it logs its batch size. While the file `stop` exists, batch 2 interrupts the run.
fn project_with(arguments: &str, job: &str) -> Project {
    let project = Project::new(&format!(
        "[[model]]
         kind = 'command'
         batch_sizes = [1, 2]
         params.argv = ['sh', 'job.sh', {arguments}]
         params.cwd = 'work'
         params.env.BATCH = '{{batch_size}}'
         params.size = 'small'"
    ));
    let interrupt = "kill -INT $(cut -d ' ' -f 4 /proc/$PPID/stat); sleep 600";
    project.write(
        "work/job.sh",
        format!(
            "{job}\nif [ $BATCH = 2 -a -e ../stop ]; then {interrupt}; fi\nprintf $BATCH >> ../ran"
        ),
    );
    project
}

/// Resumes, and gives the batch sizes that ran.
fn resume(project: &Project) -> String {
    project.write("ran", "");
    project.run(&["--resume"]).exits(0);
    project.read("ran")
}

fn run_until_batch_2(project: &Project) {
    project.write("stop", "");
    project.run(&[]).exits(130);
    std::fs::remove_file(project.path("stop")).unwrap();
}

#[test]
fn a_finished_run_starts_anew_once_any_named_file_has_changed() {
    let arguments = "'data.csv', '--config=train.json', 'model.gguf', '{size}.txt', \
                     '{batch_size}.yaml', 'cat ../labels | wc', 'optional'";
    let project = project_with(arguments, "");
    let inputs = ["data.csv", "train.json", "model.gguf", "small.txt", "2.yaml", "../labels"];
    for input in inputs {
        project.write(&format!("work/{input}"), "first");
    }
    assert_eq!(resume(&project), "12");
    project.write("work/data.csv", "first");
    project.write("work/unnamed.csv", "");
    assert_eq!(resume(&project), "");

    for input in inputs.into_iter().chain(["optional"]) {
        project.write(&format!("work/{input}"), "other");
        assert_eq!(resume(&project), "12", "{input}");
    }
    std::fs::remove_file(project.path("work/data.csv")).unwrap();
    assert_eq!(resume(&project), "12");
    project.write("work/job.sh", project.read("work/job.sh") + "\n# edited");
    assert_eq!(resume(&project), "12");
}

#[test]
fn an_unfinished_run_is_refused_until_its_input_is_as_it_was() {
    let project = project_with("'train.json'", "");
    project.write("work/train.json", "first");
    run_until_batch_2(&project);
    project.write("work/train.json", "other");
    project.run(&["--resume"]).exits(2).logs("train.json has changed");
    project.write("work/train.json", "first");
    assert_eq!(resume(&project), "2");
}

#[test]
fn what_the_program_writes_is_no_change() {
    let job = r#"for file; do echo $$ >> "$file"; done"#;
    let project = project_with("'out.json', 'out.yaml', '/dev/stdout'", job);
    // The second time, the files are there before the run.
    for _ in 0..2 {
        run_until_batch_2(&project);
        assert_eq!(resume(&project), "2");
        assert_eq!(resume(&project), "");
    }
}

#[test]
fn an_output_of_each_case_does_not_keep_a_run_from_resuming() {
    let project = project_with("'{batch_size}.log'", "echo $$ >> $1");
    assert_eq!(resume(&project), "12");
    assert_eq!(resume(&project), "");
    run_until_batch_2(&project);
    assert_eq!(resume(&project), "2");
}

#[test]
fn a_finished_run_starts_anew_if_a_file_changed_during_the_only_case_that_names_it() {
    let project = project_with("'{batch_size}.txt'", "echo edited > 1.txt");
    project.write("work/1.txt", "first");
    assert_eq!(resume(&project), "12");
    assert_eq!(resume(&project), "12");
    assert_eq!(resume(&project), "");
}

#[test]
fn an_unfinished_run_warns_of_a_file_that_changed_during_its_only_finished_case() {
    let project = project_with("'data.txt'", "[ $BATCH = 1 ] && echo edited > data.txt");
    project.write("work/data.txt", "first");
    run_until_batch_2(&project);
    project.run(&["--resume"]).exits(0).logs("data.txt changed during this run");
    assert_has(&project.read("results/spec.md"), "data.txt changed during this run");
    assert_eq!(resume(&project), "12");
}

#[test]
fn a_file_that_is_both_read_and_written_can_still_be_changed_after_the_run() {
    let project = project_with("'state.json'", "echo $$ >> state.json");
    assert_eq!(resume(&project), "12");
    project.write("work/state.json", "edited");
    assert_eq!(resume(&project), "12");
}

#[test]
fn an_edit_while_a_case_runs_is_not_taken_for_output() {
    for (file, batch) in [("model.py", 1), ("data.txt", 1), ("train.json", 2)] {
        let job = format!("[ $BATCH = {batch} ] && echo edited > {file}");
        let project = project_with(&format!("'{file}'"), &job);
        project.write(&format!("work/{file}"), "first");
        assert_eq!(resume(&project), "12");
        assert_eq!(resume(&project), "12", "{file}");
    }
}

#[test]
fn a_project_can_move_between_a_run_and_its_resumption() {
    let project = project_with("'train.json'", "");
    project.write("work/train.json", "first");
    run_until_batch_2(&project);
    let moved = Project::empty();
    for name in ["spec.toml", "work", "results"] {
        std::fs::rename(project.path(name), moved.path(name)).unwrap();
    }
    assert_eq!(resume(&moved), "2");
}
