//! `runner doctor`: what this machine can measure, what it cannot, and how to fix that.

use super::output;
use crate::analysis::tally::Conclusion;
use crate::builder::{self, Cache};
use crate::domain::machine::{Gpu, Host, Machine};
use crate::domain::metric::Measurement;
use crate::domain::preset::PRESETS;
use crate::domain::target::Target;
use crate::domain::units::{Unit, bytes};
use crate::error::Result;
use crate::executor::{self, GpuCheck, Launcher};
use crate::report::provenance;
use crate::report::table::{Cell, Table, Tone};
use crate::report::text::Page;
use crate::session::devices::{self, NoGpu, UsableGpus};
use crate::sys;

pub fn main() -> Result<Conclusion> {
    let host = sys::host::describe();
    let launcher = Launcher::for_measuring();
    let mut page = Page::default();
    add_cpu(&mut page, &host);
    let is_all_external = false;
    match devices::usable_gpus(&launcher, is_all_external)? {
        UsableGpus::Found(gpus) => {
            for gpu in &gpus {
                add_card(&mut page, &host, gpu, executor::check_gpu(&launcher, gpu)?);
            }
        }
        UsableGpus::Missing(no_gpu) => add_missing_gpu(&mut page, &no_gpu),
    }
    add_predictions(&mut page);
    page.section("Presets", &presets_table());
    add_git(&mut page);
    output::print_page(page)?;
    Ok(Conclusion::Passed)
}

fn add_yes(page: &mut Page, ability: &str) {
    page.toned(&format!("  yes  {ability}"), Some(Tone::Good));
}

fn add_no(page: &mut Page, problem: &str, cause_or_fix: &str) {
    page.toned(&format!("  no   {problem}"), Some(Tone::Warn));
    page.line(&format!("       {cause_or_fix}"));
}

fn add_cautions(page: &mut Page, machine: &Machine) {
    for caution in machine.cautions() {
        page.toned(&format!("  {caution}"), Some(Tone::Warn));
    }
}

fn add_cpu(page: &mut Page, host: &Host) {
    let machine = Machine { host: host.clone(), gpu: None };
    page.heading(&machine.title());
    add_yes(page, "peak_memory, counted by the heap allocator, and timings");
    if sys::host::peak_resident_set().is_none() {
        let cause = "this kernel or sandbox gives no VmHWM in /proc/self/status";
        add_no(page, "process_memory", cause);
    } else if sys::host::reset_peak_resident_set() {
        add_yes(page, "process_memory, from the kernel's peak resident set");
    } else {
        let cause = "this kernel or sandbox refuses /proc/self/clear_refs";
        add_no(page, "process_memory includes loading's temporaries", cause);
    }
    add_cautions(page, &machine);
}

fn add_missing_gpu(page: &mut Page, no_gpu: &NoGpu) {
    page.heading("GPU");
    let mut fix = no_gpu.hint.clone();
    if !no_gpu.seems_to_have_one {
        fix = format!("no NVIDIA card was found; with one, {fix}");
    }
    add_no(page, &format!("measuring on a GPU: {}", no_gpu.problem), &fix);
}

fn add_card(page: &mut Page, host: &Host, gpu: &Gpu, check: GpuCheck) {
    // The CPU's section has warned about the battery already.
    let host = Host { on_battery: None, ..host.clone() };
    let machine = Machine { host, gpu: Some(gpu.clone()) };
    page.heading(&machine.title());
    for fact in provenance::card_facts(gpu) {
        page.line(&format!("  {fact}"));
    }
    let overhead = match check {
        GpuCheck::Passed { overhead } => overhead,
        GpuCheck::Failed { problem } => {
            let hint = devices::hint_for_failed_check(gpu, &problem);
            add_no(page, &format!("this card cannot be trusted: {problem}"), &hint);
            return;
        }
    };
    if gpu.is_virtual {
        let problem = "timings: this is the virtual GPU, which computes nothing";
        add_no(page, problem, "its figures are stored as predictions");
    } else {
        add_yes(page, "timings: dense and quantized products agree with the CPU's");
    }
    if gpu.has_pool {
        add_yes(page, "peak_memory, counted by the memory pool");
    } else {
        let fix = "this driver has no memory pools; on Windows, leave TCC mode";
        add_no(page, "peak_memory is polled, and can miss a brief peak", fix);
    }
    add_cautions(page, &machine);
    add_overhead(page, gpu, overhead.as_ref());
}

/// Ends with a `[target]` table for this card, ready to paste into a spec.
fn add_overhead(page: &mut Page, gpu: &Gpu, overhead: Option<&Measurement>) {
    let Some(overhead) = overhead else {
        let cause =
            gpu.state.nvml_error.as_deref().unwrap_or("NVML gives no memory figure for this card");
        let fix = "the target's overhead is used instead; a container needs the `utility` driver \
                   capability";
        add_no(page, &format!("process_memory and the overhead: {cause}"), fix);
        return;
    };
    add_yes(page, &format!("process_memory and the overhead, {}", overhead.gauge.source));
    page.line("");
    for line in provenance::target_lines(gpu, Some(overhead)) {
        page.verbatim(&line);
    }
}

fn add_predictions(page: &mut Page) {
    page.heading("Predictions");
    let Ok(cache) = Cache::locate() else {
        let fix = "set RUNNER_CACHE_DIR to a path with no `:` or `;`";
        add_no(page, "there is no usable cache folder", fix);
        return;
    };
    if Launcher::program_with_cuda().is_some() {
        add_yes(page, "this build has CUDA, so it is its own worker");
        return;
    }
    if let Some(worker) = builder::worker::find(&cache) {
        add_yes(page, &format!("the worker is built: {}", worker.display()));
        return;
    }
    let mut missing_tools = vec!["cargo", "rustc", "cc", "ar"];
    missing_tools.retain(|tool| builder::version(tool).is_none());
    if missing_tools.is_empty() {
        let folder = cache.path("").display().to_string();
        add_yes(page, &format!("the first `runner predict` will build its worker in {folder}"));
    } else {
        let problem = format!("the worker cannot be built without {}", missing_tools.join(", "));
        add_no(page, &problem, "install Rust (https://rustup.rs) and a C compiler");
    }
}

fn add_git(page: &mut Page) {
    page.heading("Commits");
    match builder::version("git") {
        Some(version) => add_yes(page, &format!("runs record their commit ({version})")),
        None => add_no(page, "runs cannot record their commit", "install git"),
    }
}

fn presets_table() -> Table {
    Table::of(PRESETS, PRESETS.len(), |preset| {
        let target = Target::of_preset(preset);
        let overhead = format!("{} ({})", bytes(target.overhead), target.overhead_basis);
        vec![
            ("Name", Cell::text(preset.name)),
            ("Memory", Cell::amount(&Unit::Bytes, Some(preset.memory as f64))),
            ("Usable", Cell::amount(&Unit::Bytes, Some(preset.usable as f64))),
            ("SMs", Cell::whole(Some(preset.multiprocessors.into()))),
            ("Capability", Cell::text(preset.compute_capability.to_string())),
            ("GB/s", Cell::whole(Some((preset.bandwidth / 1e9) as u64))),
            ("Overhead", Cell::text(overhead)),
        ]
    })
}
