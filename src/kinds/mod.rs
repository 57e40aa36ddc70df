//! The kinds of model. A new kind is one file or folder that implements `Kind`, and one line of
//! [`Registry::built_in`].

mod kind;
mod network;
mod params;
mod quality;
mod registry;
pub mod user_crate;

#[cfg(feature = "built-in")]
mod ensemble;
#[cfg(feature = "built-in")]
mod matmul;
#[cfg(feature = "built-in")]
pub(crate) mod networks;
#[cfg(feature = "built-in")]
mod pretrained;
#[cfg(feature = "built-in")]
mod streaming;
#[cfg(feature = "built-in")]
mod synthetic;

// No prediction needs these, so only the command line's own binary has them.
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
mod fragments;
#[cfg(feature = "cli")]
mod http;
#[cfg(feature = "cli")]
mod hub;
#[cfg(feature = "cli")]
pub(crate) mod huggingface;
#[cfg(feature = "cli")]
pub(crate) mod llama_cpp;
#[cfg(feature = "cli")]
mod ollama;
#[cfg(feature = "cli")]
mod program;
#[cfg(feature = "cli")]
mod pytorch;

#[cfg(feature = "cli")]
use std::sync::LazyLock;

pub use self::kind::Workload;
pub use self::registry::Registry;
#[cfg(feature = "cli")]
use crate::domain::{
    case::Case, catalog::KindInfo, named_file::NamedFile, traits::KindTraits, used_file::UsedFile,
};

/// `Cargo.toml` pins this version, since the virtual GPU implements exactly its driver calls.
pub const CANDLE_VERSION: &str = "0.11.1";

#[cfg(feature = "built-in")]
impl Registry {
    /// The kinds of `runner`'s own binary.
    pub fn built_in() -> Self {
        use self::network::Network;
        use self::networks::{dqn, liquid, mamba2, ppo, tft, transformer};

        let kinds = Self::default()
            .with::<Network<dqn::Dqn>>("dqn")
            .with::<Network<ppo::Ppo>>("ppo")
            .with::<Network<liquid::Liquid>>("liquid")
            .with::<Network<mamba2::Mamba2>>("mamba2")
            .with::<Network<transformer::Transformer>>("transformer")
            .with::<Network<tft::Tft>>("tft")
            .with::<ensemble::Ensemble>("ensemble")
            .with::<matmul::Matmul>("matmul")
            .with::<pretrained::Pretrained>("pretrained")
            .with::<streaming::Streaming>("streaming")
            .with::<synthetic::Synthetic>("synthetic")
            .with::<user_crate::Crate>("crate");
        #[cfg(feature = "cli")]
        let kinds = kinds
            .with::<command::Program>("command")
            .with::<huggingface::HuggingFace>("huggingface")
            .with::<llama_cpp::LlamaCpp>("llama-cpp")
            .with::<fragments::Lrdf>("lrdf")
            .with::<ollama::Ollama>("ollama")
            .with::<fragments::Progressive>("progressive")
            .with::<pytorch::Pytorch>("pytorch");
        kinds
    }
}

#[cfg(feature = "cli")]
static BUILT_IN: LazyLock<Registry> = LazyLock::new(Registry::built_in);

/// The name, params and traits of every built-in kind.
#[cfg(feature = "cli")]
pub fn catalog() -> &'static [KindInfo] {
    static CATALOG: LazyLock<Vec<KindInfo>> = LazyLock::new(|| BUILT_IN.catalog());
    &CATALOG
}

/// What the kind of this name declares about itself. An unknown kind, which a later version may
/// have stored, gets the plain traits.
#[cfg(feature = "cli")]
pub fn traits(kind: &str) -> KindTraits {
    match catalog().iter().find(|info| info.name == kind) {
        Some(info) => info.traits,
        None => KindTraits::PLAIN,
    }
}

/// Whether the target is held against what another program takes of the host's memory.
#[cfg(feature = "cli")]
pub fn is_judged_by_host_memory(case: &crate::domain::case::Case) -> bool {
    case.device == crate::domain::case::DeviceKind::Cpu && traits(&case.definition.kind).is_external
}

/// The paths that a case may read or write. Its params are the prepared ones.
#[cfg(feature = "cli")]
pub fn named_files(case: &Case) -> Vec<NamedFile> {
    BUILT_IN.named_files(case)
}

/// What a case runs or reads, other than its input files. Its params are the prepared ones.
#[cfg(feature = "cli")]
pub fn used_files(case: &Case) -> Vec<UsedFile> {
    BUILT_IN.used_files(case)
}

/// Feeds arbitrary bytes to each of the kinds' parsers. They may fail, but must not panic.
#[cfg(all(feature = "cli", any(test, feature = "fuzz")))]
pub fn fuzz(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    // Any rule will do, as long as some names are known and some are not.
    let is_known = |name: &str| name.len() < 3;
    let value_of = |name: &str| if is_known(name) { Some(name.into()) } else { None };
    let _ = program::template::fill(&text, value_of);
    let _ = program::reported::read(bytes, is_known);
    let _ = crate::domain::fatal_error::find(&text, &text);
    let _ = ollama::server::address(&text);
    let _ = llama_cpp::header::Header::parse(bytes);
    let _ = serde_json::from_slice(bytes).map(pretrained::config::Config::new);
    if let Ok(mut content) = pretrained::gguf::parse(bytes) {
        let _ = pretrained::gguf::normalize(&mut content);
        let _ = pretrained::gguf::footprint(&content);
    }
}

#[cfg(test)]
mod tests {
    use super::CANDLE_VERSION;

    #[test]
    fn the_recorded_candle_version_is_the_pinned_one() {
        let manifest = include_str!("../../Cargo.toml");
        assert!(manifest.contains(&format!("\"={CANDLE_VERSION}\"")));
    }
}
