//! Compiles the virtual GPU's shared libraries, which `src/virtual_gpu/toolkit.rs` embeds.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use self::library_names::{DRIVER, OVERLAY, VERSIONED, WEIGHTLESS};
use super::files;

#[path = "../src/virtual_gpu/library_names.rs"]
#[expect(dead_code, reason = "only the toolkit needs the names of the other files")]
mod library_names;

/// What the libraries are made from.
const INPUTS: &[&str] = &[
    "build/virtual_gpu.rs",
    "src/virtual_gpu/driver",
    "src/virtual_gpu/library_names.rs",
    "src/virtual_gpu/overlay",
    "src/virtual_gpu/weightless",
];

/// Cargo runs the build script after every edit in `src/`, so this skips work that is up to date.
pub fn build_libraries(target: &str, out_dir: &Path) -> io::Result<()> {
    let digest = files::digest(&files::list(INPUTS)?)?;
    let digest_file = out_dir.join("virtual_gpu.digest");
    if fs::read_to_string(&digest_file).is_ok_and(|last_built| last_built == digest) {
        return Ok(());
    }
    // If a step fails, the libraries no longer match the old digest.
    fs::write(&digest_file, "")?;
    compile_crate("driver", DRIVER, target, out_dir)?;
    compile_crate("overlay", OVERLAY, target, out_dir)?;
    compile_crate("weightless", WEIGHTLESS, target, out_dir)?;
    link_versions_library(out_dir)?;
    link_preload_library(out_dir)?;
    fs::write(digest_file, digest)
}

/// Compiles the crate in `src/virtual_gpu/NAME` into `NAME.so`.
fn compile_crate(name: &str, soname: &str, target: &str, out_dir: &Path) -> io::Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "--cap-lints=allow", "--crate-name", name])
        .args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=debuginfo"])
        // `--explain` walks the stack from inside the driver.
        .arg("-Cforce-unwind-tables")
        // Without this, a target that links statically, as musl does, builds no shared library.
        .arg("-Ctarget-feature=-crt-static")
        .arg(format!("-Clink-arg=-Wl,-soname,{soname}"))
        .arg(format!("--target={target}"))
        .arg(format!("src/virtual_gpu/{name}/lib.rs"))
        .arg("-o")
        .arg(out_dir.join(format!("{name}.so")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    run(&mut rustc)
}

/// Links the library that defines the symbol versions of NVIDIA's libraries. It has no soname, so
/// that the loader knows it by each name that it was asked for.
fn link_versions_library(out_dir: &Path) -> io::Result<()> {
    let mut version_script = String::from("NVSHMEM {};\n");
    for name in VERSIONED {
        version_script += &format!("{name} {{}};\n");
    }
    fs::write(out_dir.join("versions.map"), version_script)?;
    run(link_empty_library(out_dir, "versions.so")?
        .args(["-Wl,--version-script=versions.map", "driver.so"]))
}

fn link_preload_library(out_dir: &Path) -> io::Result<()> {
    let mut command = link_empty_library(out_dir, "preload.so")?;
    // The linker records a library that has no soname under the name of its file.
    fs::create_dir_all(out_dir.join("names"))?;
    command.arg("-Lnames");
    for name in VERSIONED.iter().chain(&["libcuda.so.1"]) {
        fs::copy(out_dir.join("versions.so"), out_dir.join("names").join(name))?;
        command.arg(format!("-l:{name}"));
    }
    run(&mut command)
}

/// The library finds its dependencies in its own folder, whatever `LD_LIBRARY_PATH` says.
fn link_empty_library(out_dir: &Path, file_name: &str) -> io::Result<Command> {
    let compiler = cc::Build::new().debug(false).try_get_compiler().map_err(io::Error::other)?;
    let mut command = compiler.to_command();
    command.current_dir(out_dir).args(["-shared", "-xc", "/dev/null", "-xnone", "-o", file_name]);
    command.arg("-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN");
    Ok(command)
}

fn run(command: &mut Command) -> io::Result<()> {
    let status = command
        .status()
        .map_err(|error| io::Error::other(format!("cannot run {command:?}: {error}")))?;
    if !status.success() {
        return Err(io::Error::other(format!("{command:?} ended with {status}")));
    }
    Ok(())
}
