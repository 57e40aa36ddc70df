//! Which engines suit the model, and which of those are installed.

use super::model::{self, Model};
use super::request::{Engine, Request};
use crate::builder::{self, Cache};
use crate::domain::case::Params;
use crate::domain::named::Named;
use crate::domain::question::{SkippedEngine, in_terms_of_flags};
use crate::error::{CommandError, Result};
use crate::executor::{self, Launcher, PrepareError};
use crate::session::event::{Event, OnEvent};

/// Gives those to predict, and those to skip. Fails if there is none to predict.
pub fn choose(
    request: &Request,
    model: &Model,
    on_event: OnEvent,
) -> Result<(Vec<Engine>, Vec<SkippedEngine>)> {
    let mut chosen = Vec::new();
    let mut skipped = Vec::new();
    for engine in candidates(request, model)? {
        match obstacle(engine, request, model, on_event)? {
            None => chosen.push(engine),
            Some(reason) => skipped.push(SkippedEngine { engine: engine.name(), reason }),
        }
    }
    if chosen.is_empty() {
        let mut problem = format!("no engine can predict {}", request.model);
        for SkippedEngine { engine, reason } in skipped {
            problem += &format!("\n  {engine}: {reason}");
        }
        return Err(CommandError::new(problem));
    }
    Ok((chosen, skipped))
}

/// The params with which an engine finds the model, and its own program.
pub fn params(engine: Engine, request: &Request, model: &Model) -> Params {
    let program = match engine {
        Engine::HuggingFace => request.python.as_ref().map(|name| ("python", name)),
        Engine::LlamaCpp => request.llama_bench.as_ref().map(|name| ("program", name)),
        Engine::Candle => None,
    };
    let mut params = model.params.clone();
    if let Some((param, name)) = program {
        let name = if name.contains('/') { model::absolute(name) } else { name.clone() };
        params.insert(param.into(), name.into());
    }
    params
}

fn candidates(request: &Request, model: &Model) -> Result<Vec<Engine>> {
    let (suitable, hint): (&[Engine], _) = match (&model.gguf, request.is_training) {
        (None, false) => (&[Engine::HuggingFace, Engine::Candle], "llama.cpp needs a GGUF file"),
        (None, true) => (&[Engine::HuggingFace], "only huggingface trains a checkpoint"),
        (Some(_), false) => (
            &[Engine::LlamaCpp, Engine::Candle],
            "transformers needs the model that the GGUF file was made from",
        ),
        (Some(_), true) => {
            let hint = "name the model that it was made from";
            return Err(CommandError::with_hint("a GGUF file cannot be trained", hint));
        }
    };
    match request.engine {
        None => Ok(suitable.into()),
        Some(engine) if suitable.contains(&engine) => Ok(vec![engine]),
        Some(engine) => Err(CommandError::with_hint(format!("{engine} cannot answer this"), hint)),
    }
}

/// Why the engine cannot predict the model, if it cannot.
fn obstacle(
    engine: Engine,
    request: &Request,
    model: &Model,
    on_event: OnEvent,
) -> Result<Option<String>> {
    if engine == Engine::LlamaCpp && request.batch_size > 1 {
        return Ok(Some("it runs one sequence; add up a server's slots in --context".into()));
    }
    let preparation = model::preparation(engine.kind(), params(engine, request, model));
    let setup = executor::prepare(&Launcher::for_preparing(), preparation, &mut |progress| {
        on_event(Event::Preparing(progress))
    });
    on_event(Event::PreparationEnded);
    let problem = match setup {
        Ok(setup) => setup.failure.map(|failure| failure.reason),
        Err(PrepareError::Refused(problem)) => Some(problem),
        Err(PrepareError::Halt(halt)) => return Err(halt.into()),
    };
    if problem.is_none() && engine == Engine::Candle && request.engine.is_none() && !has_worker() {
        let reason = "its prediction worker is not built; --engine candle builds it, in minutes";
        return Ok(Some(reason.into()));
    }
    Ok(problem.as_deref().map(in_terms_of_flags))
}

fn has_worker() -> bool {
    Launcher::program_with_cuda().is_some()
        || Cache::locate().is_ok_and(|cache| builder::worker::find(&cache).is_some())
}
