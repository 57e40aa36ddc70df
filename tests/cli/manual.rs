//! Every spec, query, template and command that the manual shows.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Commands that take minutes, and the script that runs each.
const RUN_ELSEWHERE: [(&str, &str); 2] = [
    ("cargo test --release", ".ci/run"),
    ("cargo install --locked --path .", "scripts/check-release"),
];

fn pages() -> Vec<String> {
    let docs =
        fs::read_dir(format!("{REPOSITORY}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    paths.sort();
    paths.insert(0, format!("{REPOSITORY}/README.md").into());
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The README's come first.
fn blocks(language: &str) -> Vec<String> {
    let pages = pages().concat();
    let found: Vec<_> = pages
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(String::from)
        .collect();
    assert!(!found.is_empty(), "{language}");
    found
}

#[test]
fn every_spec_is_valid() {
    for spec in blocks("toml") {
        Project::new(&spec).runner(&["check", "spec.toml"]).exits(0);
    }
}

#[test]
fn every_query_and_template_gives_something() {
    let project = Project::new(&blocks("toml")[0]);
    project.run(&["--only=batch_size=1"]).exits(0);
    for query in blocks("sql") {
        assert!(!project.column::<rusqlite::types::Value>(&query).is_empty(), "{query}");
    }
    for template in blocks("jinja") {
        project.write("mine/report.md", template);
        project.runner(&["report", DB, "--templates=mine"]).exits(0);
        assert_has(&project.read("results/spec.md"), "policy at batch 1");
    }
}

#[test]
fn every_command_runs() {
    std::sync::LazyLock::force(&crate::gpu::WORKER);
    let project = Project::empty();
    // The README's own spec, with searches that end sooner.
    project.write(
        "my.toml",
        blocks("toml")[0].replace("max_batch = true", "max_batch.up_to = 2")
            + "[measure]\nmax_samples = 10",
    );
    project.write(
        "experiments/rtx3050ti.toml",
        fs::read(format!("{REPOSITORY}/experiments/rtx3050ti.toml")).unwrap(),
    );
    // `cargo run --release` is this build, on the main experiment's first model. `tests/cli/predict.rs` has a user's own program.
    let cargo = "#!/bin/sh\n[ \"$2\" = --release ] || exit 0\nshift 3\nexec runner \"$@\" --only model=dqn --only batch_size=1 --only mode=inference";
    project.write("bin/cargo", cargo);
    fs::set_permissions(project.path("bin/cargo"), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(RUNNER, project.path("bin/runner")).unwrap();
    project.commit("Start");
    project.git(&["branch", "-M", "main"]);
    for database in ["base.db", "new.db"] {
        project.runner(&["predict", "my.toml", "--db", database]).exits(0);
    }
    for block in blocks("sh") {
        let is_elsewhere =
            |line: &&str| RUN_ELSEWHERE.iter().any(|(command, _)| line.starts_with(command));
        let script: String = block
            .lines()
            .filter(|line| !is_elsewhere(line))
            .map(|line| format!("{line}\n"))
            .collect();
        // A busy machine may well make unchanged code look slower.
        let mut shell = project.program(
            "bash",
            &["-exc", &script.replace("--against main", "--against main --max-pairs 1")],
        );
        shell
            .env(
                "PATH",
                format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap()),
            )
            .env("CARGO", env!("CARGO"));
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        Outcome::from(shell.output().unwrap()).exits(0);
    }
    for (command, script) in RUN_ELSEWHERE {
        assert_has(&fs::read_to_string(format!("{REPOSITORY}/{script}")).unwrap(), command);
    }
}

#[test]
fn every_flag_in_the_prose_exists() {
    let (project, pages) = (Project::empty(), pages().concat());
    let spans = pages.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
    for span in spans
        .filter_map(|span| span.strip_prefix("runner "))
        .filter(|span| span.starts_with(char::is_lowercase))
    {
        let mut words = span.split_whitespace().take_while(|word| *word != "--");
        let help = project.runner(&[words.next().unwrap(), "--help"]).exits(0).stdout;
        words
            .map(|word| word.trim_matches(['[', ']']))
            .filter(|word| word.starts_with("--"))
            .for_each(|flag| assert_has(&help, flag));
    }
}

#[test]
#[ignore = "needs a `python` with jsonschema"]
fn the_schema_takes_and_refuses_what_the_parser_does() {
    let project = Project::empty();
    project.write("schema.json", project.runner(&["schema"]).exits(0).stdout);
    let shipped = fs::read_dir(format!("{REPOSITORY}/experiments"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let shipped = shipped
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
        .map(|path| fs::read_to_string(path).unwrap());
    let endings = [
        "precisions = 'FP32'\nmodes = 'Train'\nparams = { hidden = 8, optimizer = 'SGD' }\n[target]\ngpu = 'RTX 3050 Ti'\nmemory = '4gb'",
        "sweep.hidden = [[8], [8, 8]]",
        "precisions = 'f33'",
        "params.hiden = 8",
        "params.hidden = 0",
        "sweep = [{ inputs = 'many' }]",
        "batch_sizes = 0",
        "metrics.loss = {}",
        "[target]\nmemory = 4",
        "[target]\ngpu = 'rtx9'",
        "[[threshold]]\nmax = '1 s'",
    ];
    let specs: Vec<_> = shipped
        .chain(blocks("toml"))
        .chain(endings.map(|ending| format!("[[model]]\nkind = 'DQN'\n{ending}")))
        .collect();
    let judge = "import json, jsonschema, tomllib\nschema = json.load(open('schema.json'))\njsonschema.Draft7Validator.check_schema(schema)\n\
                 print(jsonschema.Draft7Validator(schema).is_valid(tomllib.load(open('spec.toml', 'rb'))))";
    for spec in specs {
        project.write("spec.toml", &spec);
        let verdict = Outcome::from(project.program("python", &["-c", judge]).output().unwrap())
            .exits(0)
            .stdout;
        assert_eq!(
            verdict.trim() == "True",
            project.runner(&["check", "spec.toml"]).code == Some(0),
            "{spec}"
        );
    }
}
