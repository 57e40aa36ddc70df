//! Ollama's HTTP API, with messages that say how to fix what goes wrong.

use serde_json::Value;

use crate::kinds::http::{self, MAX_REPLY_BYTES};
use crate::recorder::Failure;

const DEFAULT_PORT: u16 = 11434;

pub struct Server {
    pub address: String,
    pub is_local: bool,
    agent: ureq::Agent,
}

/// A URL, from any form that `OLLAMA_HOST` takes; absent if it is none of them.
pub fn address(endpoint: &str) -> Option<ureq::http::Uri> {
    let endpoint = endpoint.trim();
    let url = match endpoint.split_once("://") {
        Some(("http" | "https", _)) => endpoint.to_owned(),
        Some(_) => return None,
        None if endpoint.starts_with(':') => format!("http://127.0.0.1{endpoint}"),
        None if endpoint.rsplit(']').next()?.contains(':') => format!("http://{endpoint}"),
        None => format!("http://{}:{DEFAULT_PORT}", endpoint.trim_end_matches('/')),
    };
    url.parse().ok().filter(|url: &ureq::http::Uri| url.host().is_some_and(|host| !host.is_empty()))
}

impl Server {
    pub fn new(endpoint: Option<&str>) -> Result<Self, Failure> {
        let from_variable =
            std::env::var("OLLAMA_HOST").ok().filter(|host| !host.trim().is_empty());
        let endpoint = endpoint.or(from_variable.as_deref()).unwrap_or("127.0.0.1");
        let url = address(endpoint).ok_or_else(|| {
            Failure::crashed(format!("OLLAMA_HOST is `{endpoint}`, which is no address"))
        })?;
        let is_local = url.host().is_some_and(|host| {
            host.starts_with("127.") || ["localhost", "[::1]", "0.0.0.0"].contains(&host)
        });
        let client = if is_local { http::client().proxy(None) } else { http::client() };
        Ok(Self {
            address: url.to_string().trim_end_matches('/').into(),
            is_local,
            agent: client.build().into(),
        })
    }

    /// Posts the request, or with none gets the path. The case's `timeout` bounds the wait.
    pub fn ask(&self, path: &str, request: Option<&Value>) -> Result<Value, Failure> {
        let (address, url) = (&self.address, format!("{}/api/{path}", self.address));
        let reply = match request {
            Some(request) => {
                self.agent.post(url).content_type("application/json").send(request.to_string())
            }
            None => self.agent.get(url).call(),
        };
        let mut reply = reply.map_err(|error| {
            Failure::crashed(format!("no Ollama server answers at {address} ({error}); start one with `ollama serve`, or set `endpoint`"))
        })?;
        let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec().map_err(
            |error| match error {
                ureq::Error::BodyExceedsLimit(_) => {
                    Failure::crashed("Ollama's reply is over the limit of 16 MiB")
                }
                error => Failure::crashed(format!("Ollama's reply broke off: {error}")),
            },
        )?;
        let (status, body) =
            (reply.status(), serde_json::from_slice::<Value>(&body).unwrap_or_default());
        let tag = request.and_then(|request| request["model"].as_str()).unwrap_or_default();
        match body["error"].as_str() {
            None if status.is_success() && body.is_object() => Ok(body),
            None => Err(Failure::crashed(format!(
                "{address} answers {status} without Ollama's JSON; check `endpoint`"
            ))),
            Some(_) if status == 404 => Err(Failure::crashed(format!(
                "the Ollama server at {address} has no model `{tag}`; get it with `ollama pull {tag}`, or `ollama create` it from a GGUF file"
            ))),
            Some(error) if error.contains("context length") => {
                Err(Failure::unsupported(format!("Ollama: {error:.300}")))
            }
            Some(error) => Err(Failure::crashed(format!("Ollama answers {status}: {error:.300}"))),
        }
    }
}
