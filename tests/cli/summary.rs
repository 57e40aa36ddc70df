//! The summary in a terminal, and how long the Markdown report's opening is.

use crate::support::*;

fn summary_at_width(project: &Project, columns: usize, arguments: &[&str]) -> String {
    let mut command = project.program(RUNNER, arguments);
    Outcome::of(command.env("COLUMNS", columns.to_string())).exits(0).stdout
}

#[test]
fn a_large_run_fits_a_screen_and_its_markdown_folds_the_rest() {
    let project = Project::empty();
    let spec = format!("{REPOSITORY}/experiments/llm-fit.toml");
    let summary = summary_at_width(&project, 100, &["predict", &spec, "--db", DB]);
    assert!(summary.lines().count() <= 40, "{summary}");
    assert_has(&summary, "Result: passed, but ");
    assert_has(&summary, "--all prints every table");

    let report = project.read("results/spec.predicted.md");
    let (opening, _) = report.split_once("<details").unwrap();
    assert!(opening.lines().count() <= 100, "{opening}");
    for line in std::fs::read_to_string(spec).unwrap().lines() {
        if let Some(model) = line.strip_prefix("name = \"qwen") {
            assert_has(&summary, model.trim_end_matches('"'));
            assert_has(opening, model.trim_end_matches('"'));
        }
    }
}

#[test]
fn tables_fit_the_terminal_and_split_no_word() {
    let name = "a-model-with-a-long-name";
    let model = synthetic(name, "spike_bytes = 1000000") + "batch_sizes = [1, 4, 16]\n";
    let project = Project::new(&format!("[target]\nmemory = '10 MiB'\n{model}"));
    for flags in [&[][..], &["--all"]] {
        for columns in [60, 80] {
            let arguments = [&["predict", "spec.toml"], flags].concat();
            let summary = summary_at_width(&project, columns, &arguments);
            for line in summary.lines() {
                assert!(line.chars().count() <= columns, "{line:?} in:\n{summary}");
            }
            assert_eq!(summary.matches("a-model").count(), summary.matches(name).count());
        }
    }
}

#[test]
fn a_searchs_line_gives_its_answer() {
    let model = synthetic("m", "spike_bytes = 1048577") + "max_batch = true\n";
    let project = Project::new(&format!("[target]\nmemory = '100 MiB'\noverhead = '0 B'\n{model}"));
    project.predict(&[]).exits(0).logs("largest safe batch 79");
}

#[test]
fn a_commands_host_memory_is_not_called_safe() {
    let project = Project::new(
        "[target]\ngpu = 'rtx3050ti'\n[[model]]\nkind = 'command'\nparams.argv = ['true']",
    );
    let summary = project.run(&[]).exits(0).prints("host memory").stdout;
    let row = summary.lines().find(|line| line.starts_with("  command")).unwrap();
    assert!(!row.contains("safe"), "{summary}");
    for report in ["results/spec.md", "results/spec.html"] {
        assert!(!project.read(report).contains("Safe on rtx3050ti"));
    }
}

#[test]
fn a_threshold_on_a_metric_that_the_kind_lacks_names_the_one_to_use() {
    let refusal = |model: &str, metric: &str| {
        let spec = format!("[[model]]\n{model}\n[[threshold]]\nmetric = '{metric}'\nmax = '1 GiB'");
        Project::new(&spec).runner(&["check", "spec.toml"]).exits(2)
    };
    refusal("kind = 'ollama'\nparams.tag = 'phi'", "peak_memory").logs("use `process_memory`");
    refusal("kind = 'dqn'", "gradient_memory").logs("it needs the mode `training`");
}

#[test]
fn a_run_whose_diff_fails_is_not_plainly_called_passed() {
    let project = Project::new(&synthetic("m", "spike_bytes = 1000000"));
    project.commit("Start");
    project.write("spec.toml", synthetic("m", "spike_bytes = 2000000"));
    project.predict(&["--against=HEAD"]).exits(1).prints("Result: passed on its own");
    assert_has(&project.read("results/spec.predicted.md"), "(predicted): passed on its own");
}

#[test]
fn a_failure_gives_its_bound_and_its_distance_only_if_rounding_hides_that() {
    let summary = |bound: &str| {
        let model = synthetic("m", "spike_bytes = 104857601");
        let spec = format!("{model}[[threshold]]\nmetric = 'peak_memory'\nmax = '{bound}'");
        Project::new(&spec).predict(&[]).exits(1)
    };
    summary("50 MiB").prints(": 100 MiB; expected at most 50 MiB.");
    summary("100 MiB").prints(" B above the maximum; expected at most 100 MiB.");
}

#[test]
fn a_shortened_table_keeps_the_critical_model_and_the_headline_names_it() {
    let mut spec = "[target]\nmemory = '100 MiB'\n".to_owned();
    for number in 0..30 {
        spec += &synthetic(&format!("small-{number}"), "");
    }
    let project = Project::new(&(spec + &synthetic("last", "spike_bytes = 100000000")));
    let summary = project.predict(&[]).exits(0).prints("passed, but 1 of 31 cases is critical");
    assert!(summary.stdout.lines().any(|line| line.starts_with("  last ")), "{}", summary.stdout);
    let report = project.read("results/spec.predicted.md");
    assert_has(report.split_once("<details").unwrap().0, "| last |");
}

#[test]
fn a_safe_model_that_fails_a_threshold_is_marked_in_the_picture() {
    let threshold = "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'";
    let model = synthetic("m", "spike_bytes = 2000000");
    let project = Project::new(&format!("[target]\nmemory = '100 MiB'\n{model}{threshold}"));
    project.predict(&[]).exits(1);
    assert_has(&project.read("results/spec.predicted.md"), "| fails a threshold |");
}

#[test]
fn a_command_that_is_oom_by_host_memory_gets_no_safe_alternative() {
    let project = Project::new(
        "[target]\nmemory = '100 MiB'\n[[model]]\nkind = 'command'\nbatch_sizes = [92, 200]\n\
         params.argv = ['dd', 'if=/dev/zero', 'of=/dev/null', 'count=1', 'bs={batch_size}M']",
    );
    let summary = project.run(&[]).exits(0).prints("batch 200 is oom").stdout;
    assert!(!summary.contains("Safe instead") && !summary.contains("runner predict"), "{summary}");
}

#[test]
fn a_long_name_becomes_a_heading_so_that_the_figures_stay_a_table() {
    let name = "a-".repeat(30) + "name";
    let project = Project::new(&(synthetic(&name, "") + "batch_sizes = [1, 2]"));
    let summary = summary_at_width(&project, 80, &["predict", "spec.toml"]);
    assert_has(&summary, &format!("Status\n  {name}\n    inference "));
}
