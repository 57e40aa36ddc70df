//! The `ollama` kind: against a real server, and against stand-ins for its faults.

use serde_json::{Value, json};

use crate::http::{Server, reply};
use crate::support::*;

/// The reply to a generation that went well.
fn good_reply() -> Value {
    json!({
        "done": true,
        "prompt_eval_count": 5,
        "prompt_eval_duration": 1_000_000,
        "eval_count": 9,
        "eval_duration": 2_000_000,
    })
}

/// A server that gives every timed generation this reply.
fn server(status: u16, generation: Value) -> Server {
    Server::start(move |request| {
        let asked: Value = serde_json::from_str(&request.body).unwrap();
        let mut probe = good_reply();
        probe["eval_count"] = 1.into();
        match asked["options"]["num_predict"].as_u64() {
            Some(2..) => reply(status, "", generation.to_string().as_bytes()),
            _ => reply(200, "", probe.to_string().as_bytes()),
        }
    })
}

fn run(url: &str, code: i32) -> Value {
    let spec = format!(
        "
        [measure]
        threads = 3
        max_samples = 10
        [[model]]
        kind = 'ollama'
        params = {{ endpoint = '{url}', tag = 'tiny', new_tokens = 9 }}
        "
    );
    Project::new(&spec).run(&["--format", "json"]).exits(code).json()["cases"][0].take()
}

#[test]
fn requests_avoid_the_cache_and_end_by_unloading() {
    let server = server(200, good_reply());
    let case = run(&server.url, 0);
    assert_eq!(case["metrics"]["decode_tps"]["value"], 8.0 / 0.002);
    assert_eq!(case["metrics"]["prefill_tps"]["value"], 5.0 / 0.001);
    assert_eq!(case["precision"], "native");
    assert_eq!(case["metrics"]["process_memory"], Value::Null);

    let asked: Vec<Value> = server
        .requests()
        .iter()
        .map(|request| serde_json::from_str(&request.body).unwrap())
        .collect();
    let [.., before, last, unload] = &asked[..] else { panic!("too few requests: {asked:?}") };
    let first_word = |request: &Value| {
        request["prompt"]
            .as_str()
            .unwrap()
            .strip_suffix(" capital of France is")
            .unwrap()
            .to_owned()
    };
    assert_ne!(first_word(before), first_word(last));
    let options = json!({
        "num_predict": 9,
        "num_thread": 3,
        "num_gpu": 0,
        "num_ctx": 256,
        "temperature": 0,
        "repeat_penalty": 1,
    });
    assert_eq!(last["options"], options);
    assert_eq!(last["raw"], true);
    assert_eq!(unload["keep_alive"], 0);
}

#[test]
fn a_reply_without_trustworthy_figures_stores_none() {
    for (field, value, reason) in [
        ("done", json!(false), "not marked as done"),
        ("eval_duration", Value::Null, "no `eval_duration`"),
        ("prompt_eval_count", json!(0), "no `prompt_eval_count`"),
        ("eval_count", json!(1), "generated 1 of 9 tokens"),
        ("eval_duration", json!(3_600_000_000_000u64), "more time than the request took"),
    ] {
        let mut generation = good_reply();
        generation[field] = value;
        let server = server(200, generation);
        let case = run(&server.url, 3);
        assert_ended(&case, "crashed", reason);
        assert_eq!(case["metrics"], json!({}));
        assert_has(&server.requests().last().unwrap().body, "\"keep_alive\":0");
    }
}

#[test]
fn a_missing_model_or_server_says_how_to_fix_it() {
    assert_ended(
        &run(&server(404, json!({ "error": "not found" })).url, 3),
        "crashed",
        "`ollama pull tiny`",
    );
    // It takes the connection and says nothing, as a server that is going down does.
    assert_ended(&run(&Server::start(|_| Vec::new()).url, 3), "crashed", "`ollama serve`");
}

#[test]
fn a_model_that_does_not_fit_is_a_result() {
    for (error, outcome, reason, code) in [
        ("memory layout cannot be allocated", "oom", "memory layout", 0),
        ("model requires more system memory (9 GiB) than is available (4 GiB)", "oom", "host", 0),
        ("llama runner process has terminated: exit status 2", "crashed", "exit status 2", 3),
    ] {
        assert_ended(&run(&server(500, json!({ "error": error })).url, code), outcome, reason);
    }
}

#[test]
#[ignore = "needs Ollama, with the model that experiments/parity-small.toml describes"]
fn the_small_parity_experiment_judges_each_claim_against_a_real_server() {
    let project = Project::new("");
    let spec = format!("{REPOSITORY}/experiments/parity-small.toml");
    let run = project
        .runner(&["run", &spec, "--db", DB, "--device", "cpu", "--format", "json"])
        .exits(0)
        .json();
    assert_has(
        &run["cases"][0]["notes"].to_string(),
        " Paris. Paris is the largest city in France",
    );
    assert_has(&run["cases"][2]["notes"].to_string(), "the prompt has 5 tokens");
    assert!(project.values("ollama", "process_memory")[0] > 1e8);
    let ratio =
        project.values("candle", "decode_tps")[0] / project.values("ollama", "decode_tps")[0];
    let verdict = &run["verdicts"][2];
    assert!((verdict["value"].as_f64().unwrap() - ratio).abs() < 1e-9, "{verdict}");
    assert!(verdict["p_value"].is_f64(), "{verdict}");
    let report = project.read("results/spec.md");
    assert_has(&report, "| candle is within 10 times of Ollama | held |");
    assert_has(
        &report,
        if ratio < 1.0 { "× slower than model ollama" } else { "× faster than model ollama" },
    );
}
