//! A worker of the first release, which speaks protocol 2, still works with today's parent.
//!
//! A script replays that worker's recorded answers, so nothing has to be built.

use serde_json::Value;

use super::release::fixture;
use super::shape::Shape;
use crate::support::*;

/// Says hello, saves the request, and sends the rest of the answer. Its standard input is a socket.
const REPLAYING_WORKER: &str = r#"#!/bin/sh
head -n 1 "$REPLAY/answer.jsonl" >&0
head -n 1 > "$REPLAY/request.json"
tail -n +2 "$REPLAY/answer.jsonl" >&0
"#;

struct Replay {
    /// What the parent asked of the worker.
    request: Value,
    /// The case, in the run's JSON output.
    case: Value,
}

fn replay(model: &str, exit_code: i32) -> Replay {
    let project = Project::new(&fixture("protocol-2/spec.toml"));
    project.write("answer.jsonl", fixture(&format!("protocol-2/{model}.jsonl")));
    project.write("worker", REPLAYING_WORKER);
    project.set_mode("worker", 0o755);

    let only = format!("--only=model={model}");
    let arguments = ["run", "spec.toml", "--device=cpu", "--format=json", &only];
    let mut command = project.program(RUNNER, &arguments);
    command.env("RUNNER_WORKER", project.path("worker")).env("REPLAY", project.path(""));
    let run = Outcome::of(&mut command).exits(exit_code).json();
    let request = serde_json::from_str(&project.read("request.json")).unwrap();
    Replay { request, case: run["cases"][0].clone() }
}

#[test]
fn a_request_keeps_the_keys_that_the_worker_reads() {
    insta::assert_snapshot!("request", Shape::of(&[&replay("quantized", 0).request]));
}

#[test]
fn figures_sources_samples_and_notes_are_understood() {
    let case = replay("quantized", 0).case;
    assert_eq!(case["outcome"], "ok");
    assert_eq!(metric_value(&case, "peak_memory"), 4597.0);
    assert_eq!(case["metrics"]["peak_memory"]["source"], "counted: the heap allocator");
    assert_eq!(case["repeats"][0]["count"], 10);
    assert_has(&case["notes"].to_string(), "1 of 2 matrices stay in f32");
}

#[test]
fn a_timeline_is_understood() {
    let case = replay("trained", 0).case;
    assert_eq!(case["timeline"][2]["name"], "backward");
    assert_eq!(case["timeline"][2]["peak"], 28312);
}

#[test]
fn failures_are_understood() {
    assert_ended(&replay("large", 0).case, "oom", "8 MiB");
    assert_ended(&replay("faulty", 3).case, "crashed", "the spec asked for an error");
}
