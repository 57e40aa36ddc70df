//! Downloads, against a stand-in for a hub that fails.

use std::fs;

use crate::http::{Server, reply};
use crate::pretrained::{golden, pretrained};
use crate::support::*;

const COMMIT: &str = "0123456789012345678901234567890123456789";

/// Serves a tiny model. `spoil` may change the reply to each numbered download of its weights.
fn hub(etag: String, spoil: fn(usize, Vec<u8>) -> Vec<u8>) -> Server {
    let mut downloads = 0;
    Server::start(move |request| {
        let name = request.head.split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
        let Ok(content) = fs::read(golden(&format!("qwen2/{name}"))) else {
            return reply(404, "", b"");
        };
        let etag = if name == "config.json" { "abc" } else { &etag };
        let headers = format!("x-repo-commit: {COMMIT}\r\netag: \"{etag}\"\r\n");
        let range = request.head.lines().find_map(|line| line.strip_prefix("range: bytes="));
        let from = range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        let whole = reply(if from > 0 { 206 } else { 200 }, &headers, &content[from..]);
        if name == "config.json" || request.head.starts_with("HEAD") {
            return whole;
        }
        downloads += 1;
        spoil(downloads, whole)
    })
}

fn run(project: &Project, server: &Server, command: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = project.program(RUNNER, &[command, "spec.toml"]);
    command
        .env("HF_ENDPOINT", &server.url)
        .env("HF_HUB_CACHE", project.path("hub"))
        .env("NO_PROXY", "127.0.0.1");
    Outcome::of(command.env("HF_TOKEN", "secret").envs(variables.iter().copied()))
}

fn project() -> Project {
    Project::new(&format!("[measure]\nmax_samples = 1\n{}", pretrained("m", "org/tiny", "")))
}

fn weights(project: &Project) -> std::path::PathBuf {
    project.path(&format!("hub/models--org--tiny/snapshots/{COMMIT}/model.safetensors"))
}

#[test]
fn a_download_survives_errors_resumes_and_then_serves_offline() {
    let server = hub("def".into(), |download, whole| match download {
        1 => reply(503, "", b""),
        2 => whole[..5000].into(),
        _ => whole,
    });
    let project = project();
    run(&project, &server, "run", &[("HF_HUB_OFFLINE", "1")])
        .exits(3)
        .prints("HF_HUB_OFFLINE is set");
    run(&project, &server, "run", &[]).exits(0).logs("Downloading model.safetensors of org/tiny");
    assert_eq!(
        fs::read(weights(&project)).unwrap(),
        fs::read(golden("qwen2/model.safetensors")).unwrap()
    );
    assert_eq!(project.read("hub/models--org--tiny/refs/main"), COMMIT);
    let requests = server.requests();
    assert_has(&requests.last().unwrap().head, "range: bytes=");
    assert_has(&requests[0].head, "authorization: Bearer secret");
    run(&project, &server, "run", &[("HF_HUB_OFFLINE", "1")]).exits(0);
    assert_eq!(server.requests().len(), requests.len());
}

#[test]
fn a_download_that_fails_its_checksum_leaves_no_file() {
    let project = project();
    let server = hub("0".repeat(64), |_, whole| whole);
    run(&project, &server, "run", &[]).exits(3).prints("does not match its checksum");
    assert!(!weights(&project).exists());
    assert_eq!(fs::read_dir(project.path("hub/models--org--tiny/blobs")).unwrap().count(), 1);
}

#[test]
fn a_prediction_fetches_only_the_config() {
    std::sync::LazyLock::force(&crate::gpu::WORKER);
    let project = project();
    let server = hub("def".into(), |_, whole| whole);
    run(&project, &server, "predict", &[]).exits(0).prints("1 ok");
    assert!(server.requests().iter().all(|request| request.head.contains("/config.json ")));
}
