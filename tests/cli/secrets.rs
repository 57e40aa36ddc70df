//! Tokens and passwords reach the programs that need them, and nothing else.
//!
//! Every secret here has `hunter` in it.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use crate::support::*;

/// Appends its token to the file `got`, prints it, and fails if the batch size is 2.
const PROGRAM: &str = "[[model]]\nname = 'm'\nkind = 'command'\n\
    params.argv = ['sh', '-c', 'echo $A_TOKEN >> got; echo bad $A_TOKEN; [ {batch_size} != 2 ]']\n";

fn spec_with_token(token: &str) -> String {
    format!("{PROGRAM}params.env.A_TOKEN = '{token}'\n")
}

fn sweep_over_tokens(first: &str, second: &str) -> String {
    format!("{PROGRAM}sweep.env = [{{ A_TOKEN = '{first}' }}, {{ A_TOKEN = '{second}' }}]\n")
}

#[track_caller]
fn assert_clean(text: &str) {
    let leaks: Vec<_> = text.lines().filter(|it| it.to_lowercase().contains("hunter")).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[track_caller]
fn clean(outcome: Outcome) -> Outcome {
    assert_clean(&outcome.stdout);
    assert_clean(&outcome.stderr);
    outcome
}

#[track_caller]
fn assert_files_clean(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            assert_files_clean(&path);
        } else if !path.ends_with("runner") {
            assert_clean(&String::from_utf8_lossy(&fs::read(path).unwrap()));
        }
    }
}

/// Runs every command that reads a database.
#[track_caller]
fn assert_readers_clean(project: &Project, database: &str) {
    for command in [
        "report DB",
        "show DB --logs",
        "history DB",
        "history DB --format=json",
        "history DB --metric=latency",
        "history DB --metric=latency --format=json",
        "export DB --format=csv",
        "export DB --format=json",
        "export DB --format=junit",
        "export DB --format=bencher",
        "diff DB --base=1 --all",
        "diff DB --base=1 --format=json",
        "diff DB --base=1 --format=html",
    ] {
        let command = command.replace("DB", database);
        let outcome = clean(project.runner(&Vec::from_iter(command.split(' '))));
        assert!(!outcome.stdout.is_empty(), "{command}: {}", outcome.stderr);
    }
}

#[test]
fn a_program_gets_its_secrets_and_no_output_does() {
    let project = Project::new(
        r#"
        [[model]]
        name = "m"
        kind = "command"
        batch_sizes = [1, 2]
        [model.params]
        argv = ["sh", "job.sh", "{batch_size}", "ftp://ada:hunter%2F1@host", "--also=hunter-two"]
        [model.params.env]
        a_token = "hunter\u002Dtwo"  # a_token = "hunter-old"
        EPOCHS = 3
        "#,
    );
    project.write("job.sh", "echo $2 $3 $a_token $B_KEY | tee -a got; [ $1 = 1 ]");
    clean(project.runner(&["check", "spec.toml", "--format=json"])).exits(0).prints("EPOCHS");

    let arguments = ["run", "spec.toml", "--device=cpu", "--format=json", "--label=hunter-two"];
    let mut command = project.program(RUNNER, &arguments);
    let run = clean(Outcome::of(command.env("B_KEY", "hunter-inherited"))).exits(3).json();
    assert_eq!(
        run["cases"][0]["params"]["env"],
        serde_json::json!({"EPOCHS": 3, "a_token": "***"})
    );
    assert_ended(&run["cases"][1], "crashed", "ftp://ada:***@host --also=*** *** ***");
    let real = "ftp://ada:hunter%2F1@host --also=hunter-two hunter-two hunter-inherited";
    assert_has(&project.read("got"), real);

    clean(project.run(&["--set", "m.env={ B_KEY = 'hunter-set' }", "--format=markdown"])).exits(3);
    assert_has(&project.read("got"), "hunter-set");
    assert_readers_clean(&project, DB);
    assert_files_clean(&project.path("results"));
}

#[test]
fn a_sweep_over_secrets_keeps_its_cases_and_their_thresholds() {
    let threshold = "[[threshold]]\nmetric = 'process_memory'\nmax = '1 TiB'\n\
        where.env = { A_TOKEN = 'hunter2' }";
    let project = Project::new(&(sweep_over_tokens("hunter1", "hunter2") + threshold));
    clean(project.runner(&["check", "spec.toml"])).exits(0).prints("2 cases on cpu");
    let run = clean(project.run(&["--format=json", "--strict"])).exits(0).json();
    assert_eq!(project.read("got"), "hunter1\nhunter2\n");
    assert_eq!(run["cases"][1]["params"]["env"]["A_TOKEN"], "***2");
    assert_eq!(run["verdicts"].as_array().unwrap().len(), 1);
    assert_eq!(run["verdicts"][0]["case"], 1);

    // A case has the same mask when it runs alone.
    clean(project.run(&["--only", "env={A_TOKEN='hunter2'}"])).exits(0).logs("***2");
    project.runner(&["show", DB, "--only", "env={A_TOKEN='***2'}"]).exits(0);
    clean(project.run(&["--only", "env={A_TOKEN='hunter3'}"])).exits(2).logs("no case matches");
    assert_readers_clean(&project, DB);
    assert_files_clean(&project.path("results"));
}

#[test]
fn an_error_quotes_no_secret() {
    for mistake in [
        "params.env = { A_TOKEN = 'hunter2', N = [] }",
        "params.env = { A_TOKEN = hunter2 }",
        "params.env.A_TOKEN = \"hunter2",
        "params.env.A_TOKEN = '{\"hunter\": 2}'",
        "params.env.A_TOKEN = 'a{hunter}'",
        "params.env = ['A_TOKEN=hunter2']",
        "params.env = 'a_token=hunter2'",
        "env = { A_TOKEN = 'hunter2' }",
        "params.env.A_TOKEN = 'hunter2'\nparams.env.A_TOKEN = 'hunter3'",
        "params.cwd = 'ftp://ada:hunter2@host/{nothing}'",
    ] {
        let project = Project::new(&format!("{PROGRAM}{mistake}"));
        clean(project.runner(&["check", "spec.toml"])).exits(2).logs("--> spec.toml:");
    }

    let project = Project::new(&spec_with_token("hunter2"));
    for argument in [
        "--set=m.env={A_TOKEN=hunter3}",
        "--set=m.env={\"A_TOKEN\": \"hunter3\"}",
        "--set=env={A_TOKEN='hunter3'}",
        "--set=m.cwd=hunter2",
        "--only=env=nothing",
        "m.env={A_TOKEN='hunter3'}",
    ] {
        clean(project.run(&[argument])).exits(2).logs("error: ");
    }
}

#[test]
fn the_password_of_a_server_is_in_no_reason() {
    // It accepts each connection, and hangs up.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("ada:hunter2@{}", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().count());

    let ollama = "[[model]]\nkind = 'ollama'\nparams.tag = 'a'\n";
    let from_the_hub = "[[model]]\nkind = 'pretrained'\nparams.source = 'a/b'\n";
    let with_endpoint = format!("{ollama}name = 'other'\nparams.endpoint = '{address}'\n");
    for spec in [ollama, from_the_hub, &with_endpoint] {
        let project = Project::new(spec);
        project.write("results/nothing", "");
        let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cpu"]);
        command.env("OLLAMA_HOST", &address).env("HF_ENDPOINT", format!("http://{address}"));
        command.env("HF_HOME", project.path("hub")).env("NO_PROXY", "127.0.0.1");
        clean(Outcome::of(&mut command)).exits(3).prints("1 crashed");
        assert_files_clean(&project.path("results"));
    }
}

fn mark_as_interrupted(project: &Project) {
    let database = rusqlite::Connection::open(project.path(DB)).unwrap();
    database.execute("UPDATE runs SET status = 'interrupted'", []).unwrap();
}

#[test]
fn resuming_notices_a_changed_secret() {
    let project = Project::new(&spec_with_token("hunter1"));
    let resume =
        |token| clean(project.run(&["--resume", "--set", &format!("m.env={{A_TOKEN='{token}'}}")]));
    resume("hunter2").exits(0);
    mark_as_interrupted(&project);
    resume("hunter3").exits(2).logs("a token or password");
    project.write("spec.toml", spec_with_token("hunter4"));
    resume("hunter2").exits(2).logs("a token or password");
    project.write("spec.toml", spec_with_token("hunter1"));
    resume("hunter2").exits(0).logs("Resuming run #1");
}

#[test]
fn shards_join_only_if_their_secrets_are_the_same() {
    let project = Project::new(&sweep_over_tokens("hunter1", "hunter2"));
    project.run(&["--shard=1/2", "--db=1.db"]).exits(0);
    project.run(&["--shard=2/2", "--db=2.db"]).exits(0);
    project.write("spec.toml", sweep_over_tokens("hunter1", "hunter3"));
    project.run(&["--shard=2/2", "--db=changed.db"]).exits(0);

    clean(project.runner(&["merge", "a.db", "1.db", "2.db"])).exits(0).prints("Joined 2 shards");
    clean(project.runner(&["merge", "b.db", "1.db", "changed.db"])).exits(2).logs("masked value");
}

#[test]
fn a_diff_matches_cases_whose_secrets_have_changed() {
    // The base runs in a folder of its own.
    let spec = |first, second| sweep_over_tokens(first, second).replace(">> got", ">> \"$GOT\"");
    let project = Project::new(&spec("hunter1", "hunter2"));
    project.commit("First");
    project.write("spec.toml", spec("hunter3", "hunter4"));
    let arguments = ["run", "spec.toml", "--against=HEAD", "--max-pairs=1", "--format=json"];
    let mut command = project.program(RUNNER, &arguments);
    let output = clean(Outcome::of(command.env("GOT", project.path("got")))).json();
    assert_eq!(output["diff"]["counts"]["compared"], 2);
    assert_has(&output["diff"]["warnings"].to_string(), "The tokens or passwords differ");
    for token in ["hunter1", "hunter2", "hunter3", "hunter4"] {
        assert_has(&project.read("got"), token);
    }
}

#[test]
fn a_run_that_a_release_stored_unmasked_is_masked_when_read() {
    let fixture = |name| fs::read(format!("{REPOSITORY}/tests/fixtures/release/secrets/{name}"));
    let project = Project::empty();
    project.write("spec.toml", fixture("spec.toml").unwrap());
    project.write("old.db", fixture("spec.db").unwrap());
    assert_has(&String::from_utf8_lossy(&fixture("spec.db").unwrap()), "hunter1");

    assert_readers_clean(&project, "old.db");
    assert_clean(&project.read("old.html"));
    clean(project.runner(&["merge", DB, "old.db"]));
    project.run(&[]).exits(3);
    assert_files_clean(&project.path("results"));

    let diff = clean(project.runner(&["diff", "old.db", DB, "--format=json"]));
    assert_eq!(diff.json()["counts"]["compared"], 2);
    assert!(!diff.stdout.contains("passwords differ"), "{}", diff.stdout);
}

#[test]
#[ignore = "needs Slurm"]
fn slurms_tasks_get_the_secrets_and_leave_none_behind() {
    // The third case cancels its own task, so the run's folder stays.
    let job = "echo $A_TOKEN | tee -a got; [ $1 != 3 ] || [ -e go ] || \
        { scancel $SLURM_ARRAY_JOB_ID'_'$SLURM_ARRAY_TASK_ID; sleep 60; }";
    let project = Project::new(
        "[slurm]\nargs = ['--export=PATH,SLURM_CONF']\n\
         [[model]]\nkind = 'command'\nbatch_sizes = [1, 3]\n\
         params = { argv = ['sh', 'job.sh', '{batch_size}'], env.A_TOKEN = 'hunter2' }",
    );
    project.write("job.sh", job);
    clean(project.run(&["--slurm"])).exits(3);
    assert!(project.path("results/spec.db.slurm").exists());
    assert_files_clean(&project.path("results"));

    project.write("go", "");
    clean(project.run(&["--resume"])).exits(0).prints("2 cases: 2 ok");
    assert_eq!(project.read("got"), "hunter2\n".repeat(3));
    assert_files_clean(&project.path("results"));
}

#[test]
fn a_number_is_a_secret_too() {
    let variables = "params.env = { A_TOKEN = '{k}', DB_PASSWORD = 83749201 }";
    let project = Project::new(&format!("{PROGRAM}{variables}\nsweep.k = [83749202, 83749203]"));
    let outcome = project.run(&[]).exits(0);
    let stored = String::from_utf8_lossy(&fs::read(project.path(DB)).unwrap()).into_owned();
    for text in [&outcome.stdout, &outcome.stderr, &stored] {
        assert!(!text.contains("8374920"));
    }
    assert_has(&project.read("got"), "83749202");
    assert_has(&project.read("got"), "83749203");
}

#[test]
fn a_long_reason_is_not_cut_inside_a_secret() {
    let project = Project::new(
        "[[model]]\nkind = 'command'\nparams.argv = ['sh', 'job.sh', '{width}']\n\
         params.env.A_TOKEN = 'hunter-0123456789'\nsweep.width = [265, 283, 293]",
    );
    project.write("job.sh", "printf \"%0$1d $A_TOKEN x://a:hunter2@db\" 0; exit 1");
    clean(project.run(&[])).exits(3);
    assert_files_clean(&project.path("results"));
}
