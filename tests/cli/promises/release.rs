//! Projects made from the fixtures, which have to work as they did in the first release.

use std::fs;
use std::sync::LazyLock;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::pretrained::{golden, tokenizer};
use crate::support::*;

/// The text of a file in `tests/fixtures/release`.
pub fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY}/tests/fixtures/release/{name}")).unwrap()
}

/// Two runs of the release's spec, which all tests share.
pub struct Runs {
    /// The JSON that run 1 printed. It ran the whole spec.
    pub whole: Value,
    /// The JSON that run 2 printed. It ran two of the models, and made both bigger.
    pub grown: Value,
    database: Vec<u8>,
}

pub static RUNS: LazyLock<Runs> = LazyLock::new(|| {
    let project = project_with_spec();
    project.commit("Start");
    let whole = project.run(&["--db", DB, "--format=json", "--label=whole"]).exits(1).json();
    let grown = project.run(&[
        "--db",
        DB,
        "--format=json",
        "--only=model=policy",
        "--only=model=spike",
        "--set=policy.inputs=64",
        "--set=spike.spike_bytes=12582912",
    ]);
    let grown = grown.exits(1).json();
    Runs { whole, grown, database: fs::read(project.path(DB)).unwrap() }
});

/// The release's spec, with the files that it names.
pub fn project_with_spec() -> Project {
    let project = Project::new(&fixture("spec.toml"));
    project.write("train.sh", fixture("train.sh"));
    for name in ["config.json", "model.safetensors"] {
        let content = fs::read(golden(&format!("qwen2/{name}"))).unwrap();
        project.write(&format!("decoder/{name}"), content);
    }
    project.write("decoder/tokenizer.json", tokenizer());
    project.write("text.txt", "w3 w1 w4 w1 w5 w9 w2 w6 w5 w3");
    project
}

/// A project whose [`DB`] holds [`RUNS`], beside these databases:
///
/// - `measured.db` is that of format 2, which has a case that crashed.
/// - `predicted.db` is the same, but marked as a prediction.
pub fn project_with_databases() -> Project {
    let project = Project::empty();
    project.write(DB, &RUNS.database);
    let released = fs::read(format!("{REPOSITORY}/tests/fixtures/format-2.db")).unwrap();
    project.write("measured.db", &released);
    project.write("predicted.db", &released);
    mark_as_prediction(&Connection::open(project.path("predicted.db")).unwrap());
    project
}

/// A real prediction would need its worker, which takes minutes to build. This edits private
/// tables, which is safe because a released format never changes.
fn mark_as_prediction(database: &Connection) {
    let gpu = json!({
        "ordinal": 0,
        "name": "virtual rtx3050ti",
        "uuid": "GPU-0",
        "is_virtual": true,
        "memory": 4_u64 << 30,
        "compute_capability": "8.6",
        "has_pool": true,
        "driver": "580.0",
        "free_memory": 3_u64 << 30,
        "used_memory": 0,
        "utilization": 0.0,
        "power_state": "P0",
        "throttling": ["heat"],
        "nvml_error": "not found",
    });
    let add_gpu = "UPDATE machines SET description = json_set(description, '$.gpu', json(?))";
    database.execute(add_gpu, [gpu.to_string()]).unwrap();
    database.execute("UPDATE runs SET device = 'virtual', uuid = 'predicted'", []).unwrap();
    database.execute("UPDATE cases SET device = 'virtual'", []).unwrap();
}
