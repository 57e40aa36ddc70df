//! `runner doctor`: what this machine can measure, why not, and how to fix it.

use super::devices::{self, NoGpu};
use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::builder::{self, Cache};
use crate::domain::machine::{Gpu, Host, Machine};
use crate::domain::preset::PRESETS;
use crate::domain::target::Target;
use crate::domain::units::{MIB, Unit, bytes};
use crate::executor::{self, Launcher};
use crate::report::provenance;
use crate::report::table::{Cell, Table, Tone};
use crate::report::text::Page;
use crate::sys;

fn works(page: &mut Page, text: &str) {
    page.toned(&format!("  yes  {text}"), Some(Tone::Good));
}

fn lacks(page: &mut Page, text: &str, fix: &str) {
    page.toned(&format!("  no   {text}"), Some(Tone::Warn));
    page.line(&format!("       {fix}"));
}

pub fn main() -> Result<Conclusion, Failure> {
    let (mut page, host, launcher) = (output::page(), sys::host::describe(), Launcher::own());
    cpu(&mut page, &host);
    match devices::usable_gpus(&launcher, false)? {
        Ok(gpus) => gpus.iter().try_for_each(|gpu| card(&mut page, &host, &launcher, gpu))?,
        Err(NoGpu { problem, hint, is_surprising }) => {
            page.heading("GPU");
            let none_seen = if is_surprising { "" } else { "no NVIDIA card was found; with one, " };
            lacks(
                &mut page,
                &format!("measuring on a GPU: {problem}"),
                &format!("{none_seen}{hint}"),
            );
        }
    }
    predictions(&mut page);
    page.section("Presets", &presets());
    page.heading("Commits");
    match builder::version("git") {
        Some(version) => works(&mut page, &format!("runs record their commit ({version})")),
        None => lacks(&mut page, "runs cannot record their commit", "install git"),
    }
    output::print(&page.finish())?;
    Ok(Conclusion::Passed)
}

fn cpu(page: &mut Page, host: &Host) {
    let machine = Machine { host: host.clone(), gpu: None };
    page.heading(&machine.title());
    works(page, "peak_memory, counted by the heap allocator, and timings");
    match (sys::host::peak_resident_set(), sys::host::reset_peak_resident_set()) {
        (Some(_), true) => works(page, "process_memory, from the kernel's peak resident set"),
        (Some(_), false) => lacks(
            page,
            "process_memory includes loading's temporaries",
            "this kernel or sandbox refuses /proc/self/clear_refs",
        ),
        (None, _) => lacks(
            page,
            "process_memory",
            "this kernel or sandbox gives no VmHWM in /proc/self/status",
        ),
    }
    machine
        .cautions()
        .iter()
        .for_each(|caution| page.toned(&format!("  {caution}"), Some(Tone::Warn)));
}

fn card(page: &mut Page, host: &Host, launcher: &Launcher, gpu: &Gpu) -> Result<(), Failure> {
    let machine =
        Machine { host: Host { on_battery: None, ..host.clone() }, gpu: Some(gpu.clone()) };
    page.heading(&machine.title());
    let facts = provenance::machine_facts(&machine)
        .into_iter()
        .filter(|(name, _)| name.starts_with("Card"));
    facts.filter_map(|(_, fact)| fact).for_each(|fact| page.line(&format!("  {fact}")));
    let overhead = match executor::check_gpu(launcher, gpu)? {
        Ok(overhead) => overhead,
        Err(problem) => {
            lacks(
                page,
                &format!("this card cannot be trusted: {problem}"),
                &devices::rebuild_for(gpu),
            );
            return Ok(());
        }
    };
    match gpu.is_virtual {
        true => lacks(
            page,
            "timings: this is the virtual GPU, which computes nothing",
            "its figures are stored as predictions",
        ),
        false => works(page, "timings: dense and quantized products agree with the CPU's"),
    }
    match gpu.has_pool {
        true => works(page, "peak_memory, counted by the memory pool"),
        false => lacks(
            page,
            "peak_memory is polled, and can miss a brief peak",
            "this driver has no memory pools; on Windows, leave TCC mode",
        ),
    }
    machine
        .cautions()
        .iter()
        .for_each(|caution| page.toned(&format!("  {caution}"), Some(Tone::Warn)));
    let Some(overhead) = overhead else {
        let why =
            gpu.state.nvml_error.as_deref().unwrap_or("NVML gives no memory figure for this card");
        let fix = "the target's overhead is used instead; a container needs the `utility` driver capability";
        lacks(page, &format!("process_memory and the overhead: {why}"), fix);
        return Ok(());
    };
    works(page, &format!("process_memory and the overhead, {}", overhead.gauge.source));
    let basis = if gpu.is_virtual { "simulated by the" } else { "measured on the" };
    page.line("");
    page.line("[target]");
    page.line(&format!("memory = \"{} MiB\"", gpu.memory / MIB));
    page.line(&format!(
        "overhead = \"{} MiB\" # {basis} {}",
        (overhead.value as u64).div_ceil(MIB),
        gpu.name
    ));
    Ok(())
}

fn predictions(page: &mut Page) {
    page.heading("Predictions");
    let cache = match Cache::locate() {
        Ok(cache) => cache,
        Err(_) => {
            return lacks(
                page,
                "there is no usable cache folder",
                "set RUNNER_CACHE_DIR to a path with no `:` or `;`",
            );
        }
    };
    let worker = builder::worker::path(&cache);
    if worker.exists() {
        return works(page, &format!("the worker is built: {}", worker.display()));
    }
    let missing: Vec<_> = ["cargo", "rustc", "cc", "ar"]
        .into_iter()
        .filter(|tool| builder::version(tool).is_none())
        .collect();
    match missing.is_empty() {
        true => works(
            page,
            &format!(
                "the first `runner predict` will build its worker in {}",
                cache.path("").display()
            ),
        ),
        false => lacks(
            page,
            &format!("the worker cannot be built without {}", missing.join(", ")),
            "install Rust (https://rustup.rs) and a C compiler",
        ),
    }
}

fn presets() -> Table {
    Table::of(PRESETS, usize::MAX, |preset| {
        let ((major, minor), target) = (preset.compute_capability, Target::of_preset(preset));
        vec![
            ("Name", Cell::text(preset.name)),
            ("Memory", Cell::amount(&Unit::Bytes, Some(preset.memory as f64))),
            ("SMs", Cell::whole(Some(preset.multiprocessors.into()))),
            ("Capability", Cell::text(format!("{major}.{minor}"))),
            ("GB/s", Cell::whole(Some((preset.bandwidth / 1e9) as u64))),
            (
                "Overhead",
                Cell::text(format!("{} ({})", bytes(target.overhead), target.overhead_basis)),
            ),
        ]
    })
}
