//! `runner bisect`, and the diff's "where it grew".

use serde_json::{Value, json};

use crate::crates::new_crate;
use crate::pytorch_support::*;
use crate::support::*;

impl Project {
    fn bisect(&self, good: &str, flags: &[&str]) -> Outcome {
        self.runner(&[&["bisect", "spec.toml", "--format=json", "--good", good], flags].concat())
    }

    /// The name, size and time of every file, with git's own.
    fn snapshot(&self) -> String {
        let list = [".", "-printf", "%p %s %T@\n"];
        Outcome::of(&mut self.program("find", &list)).exits(0).stdout
    }
}

/// A model's source file, and what its history does to it.
struct Source {
    file: &'static str,
    comment: &'static str,
    /// The new line goes before this one.
    anchor: &'static str,
    new_line: &'static str,
}

const BROKEN: usize = 8;
const CULPRIT: usize = 11;

/// Makes a good commit and 16 more. Each but the culprit shifts the line numbers.
fn make_history(project: &Project, source: &Source) -> Vec<String> {
    let mut text = project.read(source.file);
    let mut commits = vec![project.commit("Start")];
    for number in 1..=16 {
        if number == CULPRIT {
            assert!(text.contains(source.anchor));
            text =
                text.replacen(source.anchor, &format!("{}{}", source.new_line, source.anchor), 1);
        } else {
            text = format!("{} {number}\n{text}", source.comment);
        }
        project
            .write(source.file, if number == BROKEN { format!("{text})") } else { text.clone() });
        commits.push(project.commit(&format!("Change {number}")));
    }
    commits
}

fn assert_commit_and_line_are_named(project: &Project, source: &Source, function: &str) {
    let commits = make_history(project, source);
    let code = project.read(source.file);
    let line = 1 + code.lines().position(|line| line == source.new_line.trim_end()).unwrap();

    let before = project.snapshot();
    let answer = project.bisect(&commits[0], &[]).exits(1).json();
    assert_eq!(project.snapshot(), before);
    assert_eq!(answer["first_bad"], commits[CULPRIT]);
    let steps = answer["steps"].as_array().unwrap();
    assert!(steps.len() <= 7 && answer["runs"].as_u64().unwrap() <= 7, "{answer:#}");
    assert!(steps.iter().any(|it| it["commit"] == commits[BROKEN] && it["verdict"] == "skipped"));
    assert_eq!(answer["growth"][0]["owners"][0]["line"], line - (16 - CULPRIT));

    let flags = ["predict", "spec.toml", "--against", &commits[0]];
    let text = project.runner(&flags).exits(1).stdout;
    let first_owner = text.lines().skip_while(|line| !line.starts_with("Where it grew")).nth(1);
    let words: Vec<&str> = first_owner.unwrap().split_whitespace().skip(2).collect();
    assert_eq!(words, [function, &format!("{}:{line}", source.file), "new"], "{text}");
    assert_eq!(project.column::<u64>("SELECT count(*) FROM runs"), [2]);
    let stored = project.runner(&["diff", DB, "--base=1", "--format=md"]).exits(1).stdout;
    assert!(stored.find(function).unwrap() < stored.find("## Changes").unwrap(), "{stored}");

    let flags =
        ["predict", "spec.toml", "--explain", "--format=json", "--against", &commits[CULPRIT]];
    assert_eq!(project.runner(&flags).exits(0).json()["diff"]["changes"], json!([]));
}

#[test]
fn a_crates_new_line_is_found_among_16_commits() {
    let project = new_crate();
    let spec = "[[model]]\nkind = 'crate'\nmodes = ['training']\nbatch_sizes = [1, 4096]";
    project.write("spec.toml", spec);
    let source = Source {
        file: "src/main.rs",
        comment: "//!",
        anchor: "        x + self.down",
        new_line: "        let x = &x.clamp(-50f32, 50f32)?;\n",
    };
    assert_commit_and_line_are_named(&project, &source, "Block::forward");
}

const SCRIPT: &str = "
import torch
from torch import nn

class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(64, 64)

    def forward(self, x):
        x = self.project(x)
        scores = x @ x.mT
        return scores.softmax(-1) @ x

model = nn.Sequential(Attention(), Attention()).cuda()
optimizer = torch.optim.SGD(model.parameters())
for _ in range(5):
    model(torch.zeros(8, 1024, 64, device='cuda')).sum().backward()
    optimizer.step()
";

#[test]
#[ignore = "needs PyTorch"]
fn a_scripts_new_line_is_found_among_16_commits() {
    let project = Project::new(&script_model("train", &python(), ""));
    project.write("train.py", SCRIPT);
    let source = Source {
        file: "train.py",
        comment: "#",
        anchor: "        return scores",
        new_line: "        scores = scores.tanh()\n",
    };
    assert_commit_and_line_are_named(&project, &source, "Attention.forward");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_commit_that_lacks_the_script_is_not_judged_by_the_working_trees() {
    let project = Project::new(&script_model("train", &python(), ""));
    project.write("train.py", SCRIPT);
    let good = project.commit("Start");
    project.git(&["rm", "--quiet", "train.py"]);
    let without_script = project.commit("Remove");
    project.write("train.py", SCRIPT.replace("zeros(8", "zeros(16"));
    let bad = project.commit("Restore");
    assert_eq!(
        project.bisect(&good, &[]).exits(3).json()["candidates"],
        json!([without_script, bad])
    );
}

/// Commits a spec for each width of the model `grows`. A width of 0 stands for no spec.
fn commit_widths(project: &Project, widths: &[u64]) -> Vec<String> {
    let mut commits = Vec::new();
    for (number, width) in widths.iter().enumerate() {
        project.write("number", number.to_string());
        project.write(
            "spec.toml",
            format!(
                "[[model]]\nkind = 'ppo'\n\
                 [[model]]\nname = 'grows'\nkind = 'dqn'\nparams.hidden = [{width}]\n\
                 batch_sizes = [1, 2]"
            ),
        );
        if *width == 0 {
            std::fs::remove_file(project.path("spec.toml")).unwrap();
        }
        commits.push(project.commit(&format!("Width {width}")));
    }
    commits
}

fn verdicts(answer: &Value) -> Vec<&str> {
    answer["steps"].as_array().unwrap().iter().map(|it| it["verdict"].as_str().unwrap()).collect()
}

#[test]
fn only_the_regressed_cases_run_and_no_commit_runs_twice() {
    let project = Project::empty();
    let commits = commit_widths(&project, &[64, 64, 64, 128, 128]);
    project.runner(&["predict", "spec.toml"]).exits(0);
    let answer = project.bisect(&commits[0], &["--db", DB]).exits(1).json();
    assert_eq!(answer["first_bad"], commits[3]);
    assert_eq!(verdicts(&answer), ["good", "bad", "good", "bad"]);
    let case_counts: Vec<u64> = project.column("SELECT count(*) FROM cases GROUP BY run_id");
    assert_eq!(case_counts, [3, 3, 2, 2]);
    // A run of some cases cannot stand for its commit.
    project.runner(&["diff", DB, "--base", &commits[3], "--new=1"]).exits(2).logs("filtered");

    assert_eq!(project.bisect(&commits[0], &[]).exits(1).json()["runs"], 0);
    assert_eq!(project.bisect(&commits[0], &["--fresh"]).exits(1).json()["runs"], 4);
    assert_eq!(project.bisect(&commits[0], &["--gpu=8GiB"]).exits(1).json()["runs"], 4);
}

#[test]
fn each_way_to_have_no_answer_has_its_exit_code() {
    let project = Project::empty();
    let commits = commit_widths(&project, &[64, 64, 0, 0, 128, 128]);
    let answer = project.bisect(&commits[0], &[]).exits(3).json();
    assert_eq!(answer["first_bad"], Value::Null);
    assert_eq!(answer["candidates"], json!(commits[2..=4]));
    project.runner(&["bisect", "spec.toml", "--good", &commits[0]]).exits(3).prints(&commits[2]);

    project.bisect(&commits[4], &[]).exits(0);
    project.bisect(&commits[0], &["--only=model=ppo"]).exits(0);
    project.bisect(&commits[0], &["--allow=model=grows"]).exits(0);
    project.bisect(&commits[2], &[]).exits(3).prints("at the good commit");
    project.bisect("HEAD", &[]).exits(2).logs("the same commit");
    project.bisect("HEAD", &["--bad", &commits[0]]).exits(2).logs("not an ancestor");
    project.bisect("nowhere", &[]).exits(2).logs("no commit `nowhere`");
    project.bisect(&commits[0], &["--only=model=pp"]).exits(2).logs("ppo");
}

#[test]
fn measuring_finds_the_commit_that_got_slower() {
    let project = Project::empty();
    let mut commits = Vec::new();
    for (number, milliseconds) in [10, 10, 10, 100, 100].into_iter().enumerate() {
        let model = synthetic("step", &format!("step_ms = {milliseconds}"));
        let measure = "[measure]\nwarmup = 0\nmin_samples = 3\nmax_samples = 3";
        project
            .write("spec.toml", format!("# {number}\n[diff]\ntime = '100%'\n{measure}\n{model}"));
        commits.push(project.commit("Step"));
    }
    let answer = project.bisect(&commits[0], &["--measure", "--device=cpu"]).exits(1).json();
    assert_eq!(answer["first_bad"], commits[3]);
    assert_eq!(answer["regressions"][0]["subject"], "latency");
    let too_few_pairs = ["--measure", "--device=cpu", "--max-pairs=2"];
    project.bisect(&commits[0], &too_few_pairs).exits(3).prints("undecided");
}

#[test]
fn growth_that_the_first_bad_commit_does_not_explain_is_listed() {
    let project = Project::empty();
    let commits = commit_widths(&project, &[64, 128, 128, 1024]);
    let answer = project.bisect(&commits[0], &[]).exits(1).json();
    assert_eq!(answer["first_bad"], commits[1]);
    assert_eq!(answer["later_regressions"][0]["case"]["params"]["hidden"], json!([1024]));
}

#[test]
#[ignore = "needs PyTorch"]
fn exit_0_never_rests_on_a_stored_run() {
    let project = Project::new(&script_model("train", &python(), ""));
    let script = |size| {
        format!(
            "import os, torch\ntorch.ones(10 if os.path.exists('smoke') else {size}, device='cuda')"
        )
    };
    project.write("train.py", script(100_000));
    let good = project.commit("Start");
    project.write("train.py", script(200_000));
    let bad = project.commit("Grow");
    project.write("smoke", "");
    project.runner(&["predict", "spec.toml"]).exits(0);
    assert_eq!(project.bisect(&good, &[]).exits(1).json()["first_bad"], bad);
}
