//! The `command` kind: any program, measured from outside. One step is one execution.

mod execution;
mod lookup;
pub mod reported;
pub mod template;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempPath;

use self::execution::{Ended, Usage};
use self::reported::Reported;
use super::kind::{Kind, Loaded, OnProgress, Prepared, Workload};
use super::params;
use crate::domain::case::{self, Mode, show};
use crate::domain::catalog::Capabilities;
use crate::domain::declared::{self, Declarations, Take};
use crate::domain::metric::Metric;
use crate::domain::note::NoteKind;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::record::OomCause;
use crate::domain::source::{Method, Source};
use crate::domain::traits::{KindTraits, Preparation};
use crate::domain::units::bytes;
use crate::meter::nvml::Card;
use crate::model::{Context, ProcessLimits};
use crate::recorder::{Failure, Recorder};
use crate::sys::{self, subreaper};

/// The placeholders that each case fills for itself.
const OF_THE_CASE: [&str; 4] = ["batch_size", "precision", "mode", "device"];
/// How PyTorch, Python, CUDA's libraries, C++ and Rust say that memory ran out.
const OUT_OF_MEMORY: [&str; 9] = [
    "MemoryError",
    "CUDA out of memory",
    "CUDA error: out of memory",
    "can't allocate memory",
    "CUDA_ERROR_OUT_OF_MEMORY",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "RESOURCE_EXHAUSTED",
    "std::bad_alloc",
    "memory allocation of",
];
/// Files with these endings among the arguments are the program's code.
const SCRIPTS: [&str; 8] = ["py", "sh", "js", "jl", "r", "rb", "pl", "lua"];

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Own {
    /// The program and its arguments. No shell is involved.
    argv: Vec<Value>,
    /// Environment variables to add.
    #[serde(default)]
    env: BTreeMap<String, Value>,
    /// The working folder. Without it, the spec's.
    cwd: Option<String>,
    #[serde(default)]
    metrics: Declarations,
    /// The working folder, then the folders in which else a program may lie.
    #[serde(default, rename = "found folders")]
    #[schemars(skip)]
    folders: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Params {
    own: Own,
    all: case::Params,
}

impl Params {
    /// `of_the_case` has the values of [`OF_THE_CASE`], where there is a case.
    fn fill(&self, template: &Value, of_the_case: Option<&[String; 4]>) -> Result<String, String> {
        template::fill(&show(template), |name| {
            match OF_THE_CASE.iter().position(|own| *own == name) {
                Some(index) => of_the_case.map(|values| values[index].clone()),
                None => self.all.get(name).map(show),
            }
        })
    }

    fn search_path(&self, of_the_case: Option<&[String; 4]>) -> OsString {
        let own = self.own.env.get("PATH").and_then(|path| self.fill(path, of_the_case).ok());
        own.map(OsString::from).or(std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into())
    }
}

pub struct Program {
    program: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    own: Own,
    limits: ProcessLimits,
    card: Option<Card>,
    usage: Usage,
    /// What the last execution wrote.
    reported: Reported,
}

impl Kind for Program {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits {
        accepts_any_param: true,
        runs_once: true,
        preparation: Preparation::PerDefinition,
        ..KindTraits::EXTERNAL
    };

    fn properties() -> Map<String, Value> {
        params::properties::<Own>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params = Params { own: params::parse(given)?, all: given.clone() };
        let Own { argv, env, metrics, cwd, .. } = &params.own;
        declared::check(metrics)?;
        if argv.first().is_none_or(|program| show(program).trim().is_empty()) {
            return Err(ParamError::new(
                "argv",
                "it starts with the program, as in [\"python\", \"train.py\"]",
            ));
        } else if env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ParamError::new("env", "a variable's name is not empty, and holds no `=`"));
        }
        for (key, template) in
            argv.iter().map(|item| ("argv", item)).chain(env.values().map(|item| ("env", item)))
        {
            if template.is_array() || template.is_object() || show(template).contains('\0') {
                return Err(ParamError::new(key, "each item is plain text or a number"));
            }
            params
                .fill(template, Some(&Default::default()))
                .map_err(|problem| ParamError::new(key, problem))?;
        }
        params
            .fill(&json!(cwd), None)
            .map_err(|_| ParamError::new("cwd", "only params can be its placeholders"))?;
        Ok(params)
    }

    fn describe(params: &Params) -> Capabilities {
        let metrics =
            [Mode::Inference, Mode::Training].map(|mode| (mode, Metric::OF_A_PROGRAM.to_vec()));
        Capabilities {
            metrics: metrics.into(),
            declared: params.own.metrics.clone(),
            is_native: false,
        }
    }

    fn prepare(
        params: &Params,
        request: &PrepareRequest,
        _: OnProgress,
    ) -> Result<Prepared, Failure> {
        let cwd = params
            .fill(&json!(params.own.cwd.as_deref().unwrap_or(".")), None)
            .map_err(Failure::refusal)?;
        let first = request.find(&cwd).filter(|path| path.is_dir());
        let first = first.ok_or_else(|| {
            Failure::refusal(format!(
                "`cwd` names {cwd}, which is no folder; paths are relative to the spec"
            ))
        })?;
        let folders: Vec<_> = [first]
            .into_iter()
            .chain(request.folders.iter().map(|folder| folder.join(&cwd)))
            .collect();
        // A program whose name depends on the case is looked up by each case.
        let mut known = params.own.argv.iter().map(|item| params.fill(item, None).ok());
        let program = known
            .next()
            .flatten()
            .map(|name| lookup::program(&name, &folders, &params.search_path(None)))
            .transpose()?;
        let is_script = |path: &PathBuf| {
            path.extension().is_some_and(|ending| {
                SCRIPTS.iter().any(|known| ending.eq_ignore_ascii_case(known))
            })
        };
        let code: Vec<_> = program
            .into_iter()
            .chain(known.flatten().map(|name| folders[0].join(name)).filter(is_script))
            .collect();
        let folders =
            serde_json::to_value(folders).map_err(|error| Failure::refusal(error.to_string()))?;
        Ok(Prepared { params: [("found folders".into(), folders)].into(), input_files: code })
    }

    fn load(params: &Params, cx: &Context, _: &mut Recorder) -> Loaded {
        let device = if cx.limits.card.is_some() { "cuda" } else { "cpu" };
        let values = [
            cx.batch_size.to_string(),
            cx.precision.to_string(),
            cx.mode.to_string(),
            device.into(),
        ];
        let fill = |template| params.fill(template, Some(&values)).map_err(Failure::crashed);
        let mut arguments = params.own.argv.iter().map(fill).collect::<Result<Vec<_>, _>>()?;
        // The program sees only the case's card, and is asked to keep to its threads.
        let mut variables = vec![
            ("CUDA_VISIBLE_DEVICES".to_owned(), cx.limits.card.clone().unwrap_or_default()),
            ("OMP_NUM_THREADS".to_owned(), cx.limits.threads.to_string()),
        ];
        for (name, template) in &params.own.env {
            variables.push((name.clone(), fill(template)?));
        }
        subreaper::adopt()?;
        Ok(Box::new(Self {
            program: lookup::program(
                &arguments.remove(0),
                &params.own.folders,
                &params.search_path(Some(&values)),
            )?,
            arguments,
            variables,
            own: params.own.clone(),
            limits: cx.limits.clone(),
            card: cx.limits.card.as_ref().and_then(|uuid| Card::find(uuid).ok()),
            usage: Usage::default(),
            reported: Reported::new(),
        }))
    }
}

impl Program {
    fn execute(&mut self, metrics: &TempPath) -> Result<Ended, Failure> {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .current_dir(&self.own.folders[0])
            .envs(self.variables.iter().cloned())
            .env("RUNNER_METRICS", metrics);
        // Without NVML, the host's memory says nothing about a card's.
        let limit =
            self.limits.target_memory.filter(|_| self.limits.card.is_some() == self.card.is_some());
        execution::execute(command, self.card.as_ref(), limit, &mut self.usage).map_err(|error| {
            Failure::crashed(format!("cannot run {}: {error}", self.program.display()))
        })
    }

    fn judge(&self, Ended { status, tail }: &Ended) -> Result<(), Failure> {
        let last = |wanted: fn(&&str) -> bool| {
            tail.lines().map(str::trim).rfind(wanted).map(|line| format!(": {line:.300}"))
        };
        if let Some((held, target)) = self.usage.stopped_at.zip(self.limits.target_memory) {
            let (held, target) = (bytes(held), bytes(target));
            return Err(Failure::oom(
                OomCause::Target,
                format!(
                    "stopped at the limit, so its whole need is unknown: it had reached {held} of the target's {target}"
                ),
            ));
        } else if status.success() {
            return Ok(());
        } else if let Some(words) =
            last(|line| OUT_OF_MEMORY.iter().any(|sign| line.contains(sign)))
        {
            return Err(Failure::oom(
                OomCause::Program,
                format!("the program ran out of memory{words}"),
            ));
        }
        let how = match status.signal() {
            Some(signal) => format!("was killed by {}", sys::describe_signal(signal)),
            None => format!("exited with status {}", status.code().unwrap_or(-1)),
        };
        Err(Failure::crashed(format!(
            "the program {how}{}",
            last(|line| !line.is_empty()).unwrap_or_default()
        )))
    }

    fn memory(&self) -> Option<(u64, Source)> {
        let Usage { largest, together, on_card, card_rise, .. } = self.usage;
        match together {
            _ if self.limits.card.is_some() => on_card
                .map(|bytes| (bytes, Source::new(Method::Polled, "NVML's figure for all of the program's processes (a brief peak can be missed)")))
                .or(card_rise.map(|bytes| (bytes, Source::new(Method::Polled, "the rise in NVML's figure for the whole card (it has none for these processes)")))),
            Some(sum) => Some((sum.max(largest), Source::new(Method::Polled, "the sum over the program's processes, with shared pages once, or its largest's own peak if that is more"))),
            None => Some((largest, Source::new(Method::Counted, "the kernel's peak resident set of the program, of which one process was seen at a time"))),
        }
    }
}

impl Workload for Program {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        let metrics =
            tempfile::Builder::new().prefix("runner-metrics-").tempfile()?.into_temp_path();
        let ended = (!subreaper::must_end()).then(|| self.execute(&metrics));
        let Some(ended) = ended.filter(|_| !subreaper::must_end()) else {
            // The parent knows why it ended this, and any answer would be taken for the program's.
            drop(metrics);
            sys::exit_now(143);
        };
        self.judge(&ended?)?;
        self.reported = match File::open(&metrics) {
            Err(error) if error.kind() == ErrorKind::NotFound => Reported::new(),
            file => {
                reported::read(BufReader::new(file?), |name| self.own.metrics.contains_key(name))
                    .map_err(Failure::crashed)?
            }
        };
        Ok(())
    }

    fn sample(&mut self, _: f64, out: &mut Recorder) -> Result<(), Failure> {
        for (name, declared) in &self.own.metrics {
            let Some(values) = self.reported.remove(name) else {
                out.note(format_args!("the program did not report `{name}`"));
                continue;
            };
            for &value in &values[if declared.take == Take::Last { values.len() - 1 } else { 0 }..]
            {
                out.sample(|| {
                    declared.measured(
                        name,
                        value,
                        Source::new(Method::Reported, "by the program, through RUNNER_METRICS"),
                    )
                });
            }
        }
        for name in self.reported.keys().take(10) {
            out.note_of_kind(
                NoteKind::UndeclaredMetric,
                format_args!(
                    "the program reported `{name:.80}`, which the model's `metrics` do not declare"
                ),
            );
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        match self.memory() {
            Some((bytes, source)) => out.metric(Metric::ProcessMemory, bytes as f64, source),
            None => out
                .note(format_args!("its memory is unknown, as NVML saw nothing of it on the card")),
        }
    }
}
