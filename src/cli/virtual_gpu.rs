//! `runner virtual`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::{Failure, output, predict};
use crate::builder::{Cache, Toolkit, card_of};
use crate::domain::preset::Preset;
use crate::domain::target::Target;
use crate::domain::units::{Unit, bytes};
use crate::sys;
use crate::virtual_gpu::settings::{self, Usage};

#[derive(clap::Args)]
pub struct Arguments {
    /// The card. Repeat it for several
    #[arg(long, value_name = "PRESET", value_parser = predict::preset, default_value = "rtx3050ti")]
    gpu: Vec<&'static Preset>,
    /// Keep counting past the card's memory, rather than fail as the card would
    #[arg(long)]
    unlimited: bool,
    /// Do not print the peak
    #[arg(long, short)]
    quiet: bool,
    /// A candle program built with CUDA, or a command that builds one, such as `cargo run --features cuda`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Gives the command's own exit code.
pub fn main(arguments: &Arguments) -> Result<u8, Failure> {
    sys::catch_interrupts();
    let toolkit = Toolkit::prepare(&Cache::locate()?)?;
    let targets: Vec<Target> =
        arguments.gpu.iter().map(|preset| Target::of_preset(preset)).collect();
    let cards: Vec<_> = targets.iter().map(|target| card_of(Some(target))).collect();
    let cannot = |what: &str, error: io::Error| Failure::new(format!("cannot {what}: {error}"));
    let usage_folder =
        tempfile::tempdir().map_err(|error| cannot("make a temporary folder", error))?;

    let mut command = Command::new(&arguments.command[0]);
    command
        .args(&arguments.command[1..])
        .envs(toolkit.environment(&cards))
        .env(settings::USAGE, usage_folder.path());
    command.envs(arguments.unlimited.then_some((settings::QUIRKS, settings::SPILL)));
    toolkit.set_up_build(
        &mut command,
        &target_folder().map_err(|error| cannot("find the working folder", error))?,
    );
    let status = command
        .status()
        .map_err(|error| cannot(&format!("run `{}`", arguments.command[0].display()), error))?;

    if !arguments.quiet {
        let usages =
            read_usages(usage_folder.path()).map_err(|error| cannot("read the counts", error))?;
        if usages.is_empty() {
            output::say(
                "No program used the virtual GPU. One has to be built with candle's `cuda` feature, and run.",
            );
        }
        let mut page = output::page();
        for (usage, target) in
            usages.iter().filter_map(|usage| Some((usage, targets.get(usage.card)?)))
        {
            page.line(&describe(usage, target));
        }
        output::print(&page.finish())?;
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// A folder inside the project's usual target folder, so that `cargo clean` takes it too.
fn target_folder() -> io::Result<PathBuf> {
    let here = env::current_dir()?;
    let project =
        here.ancestors().find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(&here);
    let usual =
        env::var_os("CARGO_TARGET_DIR").map_or(project.join("target"), |folder| here.join(folder));
    Ok(usual.join("virtual-gpu"))
}

fn read_usages(folder: &Path) -> io::Result<Vec<Usage>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths
        .iter()
        .filter_map(|path| fs::read_to_string(path).map(|text| Usage::parse(&text)).transpose())
        .collect()
}

fn describe(usage: &Usage, target: &Target) -> String {
    let share = (usage.peak + target.overhead) as f64 / target.memory as f64;
    let verdict = match usage.refused {
        0 if share > 1.0 => format!("it does not fit, at {}", Unit::Fraction.format(share)),
        0 => format!("{}, at {}", target.fit(share), Unit::Fraction.format(share)),
        needed => {
            format!("it ran out of memory on the way to {} (--unlimited counts on)", bytes(needed))
        }
    };
    let peak = format!("{} ({} bytes)", bytes(usage.peak), usage.peak);
    format!("{}: predicted peak {peak} on {target}: {verdict}", usage.program)
}
