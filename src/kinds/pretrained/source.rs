//! From a spec's `source` to files on this machine, checked before any case runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::checkpoint::Checkpoint;
use super::config::{Config, read_json};
use super::{Found, Params, gguf, text};
use crate::domain::protocol::PrepareRequest;
use crate::kinds::hub::{self, Repository};
use crate::kinds::kind::OnProgress;
use crate::recorder::Failure;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// Where a model's files are.
enum Place {
    File(PathBuf),
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Place {
    fn of(
        key: &str,
        name: &str,
        revision: Option<&str>,
        request: &PrepareRequest,
    ) -> Result<Self, Failure> {
        match request.find(name) {
            Some(path) if path.is_dir() => Ok(Self::Folder(path)),
            Some(path) => Ok(Self::File(path)),
            None if hub::is_repository_id(name) => {
                Ok(Self::Hub(Repository::new(name, revision)?.into()))
            }
            None => Err(Failure::refusal(format!(
                "`{key}` names {name}, which does not exist; paths are relative to the spec"
            ))),
        }
    }

    /// One of the model's files, if it has it.
    fn get(&self, name: &str, on_progress: OnProgress) -> Result<Option<PathBuf>, Failure> {
        match self {
            Self::File(path) => Ok(Some(path.with_file_name(name)).filter(|path| path.is_file())),
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(repository) => repository.fetch(name, on_progress),
        }
    }

    fn require(&self, name: &str, hint: &str, on_progress: OnProgress) -> Result<PathBuf, Failure> {
        self.get(name, on_progress)?.ok_or_else(|| {
            Failure::refusal(match self {
                Self::Hub(repository) if repository.is_offline => {
                    return repository.not_cached_failure(name);
                }
                Self::File(path) => format!("there is no {name} beside {}; {hint}", path.display()),
                Self::Folder(path) => format!("{} has no {name}; {hint}", path.display()),
                Self::Hub(repository) => format!("the hub's {repository} has no {name}; {hint}"),
            })
        })
    }

    fn shards(&self, on_progress: OnProgress) -> Result<Vec<PathBuf>, Failure> {
        if let Some(whole) = self.get(WEIGHTS, on_progress)? {
            return Ok(vec![whole]);
        }
        let Some(index) = self.get(INDEX, on_progress)? else {
            let hint = "PyTorch's .bin files cannot be read; for seeded weights, name a config.json itself";
            return self.require(WEIGHTS, hint, on_progress).map(|whole| vec![whole]);
        };
        let fields = read_json(&index)?;
        let map = fields.get("weight_map").and_then(|map| map.as_object());
        let names: BTreeSet<_> =
            map.into_iter().flat_map(|map| map.values()).filter_map(|name| name.as_str()).collect();
        if names.is_empty() {
            return Err(Failure::refusal(format!(
                "{} names no shard in its `weight_map`",
                index.display()
            )));
        }
        names
            .into_iter()
            .map(|name| self.require(name, "its index names that shard", on_progress))
            .collect()
    }
}

pub fn find(
    params: &Params,
    request: &PrepareRequest,
    on_progress: OnProgress,
) -> Result<Found, Failure> {
    let place = Place::of("source", &params.source, params.revision.as_deref(), request)?;
    let mut found = Found::default();
    if let Some(name) = &params.text {
        let missing = || {
            Failure::refusal(format!(
                "`text` names {name}, which does not exist; it is a file, relative to the spec"
            ))
        };
        found.text = Some(request.find(name).ok_or_else(missing)?);
    }
    if params.is_gguf() {
        found.model = find_gguf(&place, params, request, on_progress)?;
        gguf::normalize(&mut gguf::read(&found.model, !request.count_only)?)?;
    } else {
        find_checkpoint(&place, request, &mut found, on_progress)?;
    }
    found.text = found.text.filter(|_| !request.count_only);
    if params.prompt.is_none() && found.text.is_none() {
        return Ok(found);
    }
    let hint = "name one with `tokenizer`, or use `prompt_tokens` in place of a prompt";
    found.tokenizer = match params
        .tokenizer
        .as_ref()
        .map(|name| Place::of("tokenizer", name, None, request))
        .transpose()?
    {
        Some(Place::File(path)) => Some(path),
        Some(other) => Some(other.require(TOKENIZER, hint, on_progress)?),
        None if params.is_gguf() => None,
        None => Some(place.require(TOKENIZER, hint, on_progress)?),
    };
    let tokenizer = text::tokenizer(&found)?;
    found.text.iter().try_for_each(|path| text::tokens_of(path, &tokenizer).map(drop))?;
    found.prompt =
        params.prompt.as_ref().map(|prompt| text::encode(&tokenizer, prompt, true)).transpose()?;
    if found.prompt.as_ref().is_some_and(Vec::is_empty) {
        return Err(Failure::refusal("the tokenizer makes no token of `prompt`"));
    }
    Ok(found)
}

/// The safetensors files of a source, which needs no config.
pub fn find_weights(
    source: &str,
    revision: Option<&str>,
    request: &PrepareRequest,
    on_progress: OnProgress,
) -> Result<Vec<PathBuf>, Failure> {
    match Place::of("source", source, revision, request)? {
        Place::File(path) => Ok(vec![path]),
        place => place.shards(on_progress),
    }
}

fn find_gguf(
    place: &Place,
    params: &Params,
    request: &PrepareRequest,
    on_progress: OnProgress,
) -> Result<PathBuf, Failure> {
    let hint = "check `file`";
    match (place, &params.file) {
        (Place::File(path), None) => Ok(path.clone()),
        (Place::Hub(repository), Some(name)) if request.count_only => {
            let is_enough =
                |start: &[u8]| !matches!(gguf::parse(start), Err(gguf::Unreadable::Short(_)));
            let header = repository.fetch_header(name, request.cache.as_deref(), is_enough)?;
            header.map_or_else(|| place.require(name, hint, on_progress), Ok)
        }
        (Place::Hub(_) | Place::Folder(_), Some(name)) => place.require(name, hint, on_progress),
        _ => Err(Failure::refusal(
            "`source` is the GGUF file itself, or else a folder or hub id with `file`",
        )),
    }
}

fn find_checkpoint(
    place: &Place,
    request: &PrepareRequest,
    found: &mut Found,
    on_progress: OnProgress,
) -> Result<(), Failure> {
    let is_weights = |path: &Path| {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("safetensors"))
    };
    found.model = match place {
        Place::File(path) if !is_weights(path) => path.clone(),
        Place::File(path)
            if path.file_name().is_some_and(|name| name.to_string_lossy().contains("-of-0")) =>
        {
            return Err(Failure::refusal(format!(
                "{} is one shard; name its folder",
                path.display()
            )));
        }
        _ => place.require(CONFIG, "for a GGUF file, name it with `file`", on_progress)?,
    };
    // An architecture that we lack is found out before gigabytes are fetched for it.
    if crate::domain::text::starts_with(&found.model, b"GGUF") {
        return Err(Failure::refusal(format!(
            "{} is a GGUF file; link it under a name that ends in .gguf",
            found.model.display()
        )));
    }
    let config = Config::read(&found.model)?;
    found.shards = match place {
        _ if request.count_only => Vec::new(),
        Place::File(path) => Vec::from_iter(is_weights(path).then(|| path.clone())),
        _ => place.shards(on_progress)?,
    };
    let checkpoint = Checkpoint::open(&config, &found.shards)?;
    match config.size("num_hidden_layers") {
        Ok(layers) if checkpoint.has_layer(layers) => Err(Failure::refusal(format!(
            "the checkpoint has more layers than the {layers} of {}",
            found.model.display()
        ))),
        _ => Ok(()),
    }
}
