//! The memory of the process that a local Ollama server starts for each model.

use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};
use crate::meter::nvml::Card;
use crate::sys::processes;

/// What the process that runs `model_file` holds on the card with this UUID, or without a card, in
/// the host's memory. Absent if the process cannot be seen.
pub fn measure_model_process(model_file: &str, card_uuid: Option<&str>) -> Option<Measurement> {
    let process = find_model_process(model_file)?;
    if let Some(uuid) = card_uuid {
        let bytes = Card::find(uuid).ok()?.held_by(&[process])?;
        let detail = "NVML's figure for Ollama's model process, after the last step";
        Some(Metric::ProcessMemory.measured(bytes as f64, Source::new(Method::Polled, detail)))
    } else {
        let bytes = processes::peak_resident_set(process)?;
        let detail = "the kernel's peak resident set of Ollama's model process";
        Some(Metric::ProcessMemory.measured(bytes as f64, Source::new(Method::Counted, detail)))
    }
}

/// The id of the process with the arguments `--model MODEL_FILE`, if there is exactly one.
fn find_model_process(model_file: &str) -> Option<u32> {
    let mut matching = Vec::new();
    for process in processes::all() {
        let arguments = processes::arguments(process);
        if arguments.windows(2).any(|pair| pair == ["--model", model_file]) {
            matching.push(process);
        }
    }
    match matching[..] {
        [process] => Some(process),
        _ => None,
    }
}
