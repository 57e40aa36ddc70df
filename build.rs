//! Prepares what the `runner` binary embeds: the virtual GPU's libraries, and the worker's source.
//! A build without the `cli` feature embeds nothing.

#[cfg(feature = "cli")]
#[path = "build/mod.rs"]
mod build;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cli")]
    build::run()?;
    Ok(())
}
