//! Ollama's HTTP API, with messages that say how to fix what goes wrong.

use serde_json::{Value, json};
use ureq::http::Uri;

use super::out_of_memory;
use crate::domain::excerpt;
use crate::domain::units::MIB;
use crate::kinds::http::{self, Response};
use crate::recorder::Failure;

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: u16 = 11434;
const MAX_REPLY_MIB: u64 = 16;

/// The server's URL, from any form that `OLLAMA_HOST` takes: a URL, `host:port`, `host` or `:port`.
pub fn address(endpoint: &str) -> Option<Uri> {
    let endpoint = endpoint.trim();
    let url = if endpoint.starts_with("http://") || endpoint.starts_with("https://") {
        endpoint.to_owned()
    } else if endpoint.contains("://") {
        return None;
    } else if endpoint.starts_with(':') {
        format!("http://{DEFAULT_HOST}{endpoint}")
    } else if has_port(endpoint) {
        format!("http://{endpoint}")
    } else {
        format!("http://{}:{DEFAULT_PORT}", endpoint.trim_end_matches('/'))
    };
    let url: Uri = url.parse().ok()?;
    // A port that is out of range would be dropped, and the scheme's own port used in its place.
    let host_and_port = url.authority()?.as_str().rsplit('@').next()?;
    let has_bad_port = has_port(host_and_port) && url.port_u16().is_none();
    if url.host()?.is_empty() || has_bad_port { None } else { Some(url) }
}

fn has_port(endpoint: &str) -> bool {
    // An IPv6 address such as `[::1]` has colons of its own.
    match endpoint.rsplit_once(']') {
        Some((_, after_address)) => after_address.contains(':'),
        None => endpoint.contains(':'),
    }
}

fn is_local_host(host: &str) -> bool {
    host.starts_with("127.") || matches!(host, "localhost" | "[::1]" | "0.0.0.0")
}

/// What the server knows about a model before it loads it.
pub struct ModelInfo {
    /// Its quantization, such as `Q4_K_M`.
    pub format: Option<String>,
    pub parameters: Option<f64>,
    /// The most tokens that its context can hold.
    pub context_limit: Option<u64>,
    /// The path of its weights on the server.
    pub file: Option<String>,
}

/// The server's estimate of a loaded model's memory.
pub struct LoadedSize {
    pub total_bytes: u64,
    pub bytes_on_card: u64,
}

/// Its requests have no timeout for the reply. The case's own `timeout` limits the wait.
pub struct Server {
    /// Without a trailing slash.
    url: String,
    /// Whether the server runs on this machine.
    pub is_local: bool,
    agent: ureq::Agent,
}

impl Server {
    /// Without an `endpoint`, this uses `OLLAMA_HOST`, or else this machine.
    pub fn new(endpoint: Option<&str>) -> Result<Self, Failure> {
        let variable = std::env::var("OLLAMA_HOST").ok().filter(|host| !host.trim().is_empty());
        let endpoint = endpoint.or(variable.as_deref()).unwrap_or(DEFAULT_HOST);
        // A spec's `endpoint` has been validated, so only the variable can be wrong.
        let Some(url) = address(endpoint) else {
            return Err(Failure::crashed(format!(
                "OLLAMA_HOST is `{endpoint}`, which is no address"
            )));
        };
        let is_local = url.host().is_some_and(is_local_host);
        let mut config = http::client_config();
        if is_local {
            config = config.proxy(None);
        }
        let url = url.to_string().trim_end_matches('/').to_owned();
        Ok(Self { url, is_local, agent: config.build().into() })
    }

    pub fn model_info(&self, tag: &str) -> Result<ModelInfo, Failure> {
        let reply = self.post("show", &json!({ "model": tag }))?;
        let header = &reply["model_info"];
        let architecture = header["general.architecture"].as_str().unwrap_or_default();
        let modelfile = reply["modelfile"].as_str().unwrap_or_default();
        let file = modelfile.lines().find_map(|line| line.strip_prefix("FROM "));
        Ok(ModelInfo {
            format: reply["details"]["quantization_level"].as_str().map(String::from),
            parameters: header["general.parameter_count"].as_f64(),
            context_limit: header[format!("{architecture}.context_length")].as_u64(),
            file: file.map(|path| path.trim().to_owned()),
        })
    }

    /// Absent if the server does not list the model as loaded, or gives no sizes for it.
    pub fn loaded_size(&self, tag: &str) -> Result<Option<LoadedSize>, Failure> {
        let reply = self.get("ps")?;
        let Some(models) = reply["models"].as_array() else { return Ok(None) };
        let full_tag = format!("{tag}:latest");
        let model = models.iter().find(|model| model["name"] == tag || model["name"] == full_tag);
        if let Some(model) = model
            && let Some(total_bytes) = model["size"].as_u64()
            && let Some(bytes_on_card) = model["size_vram"].as_u64()
        {
            return Ok(Some(LoadedSize { total_bytes, bytes_on_card }));
        }
        Ok(None)
    }

    pub fn generate(&self, request: &Value) -> Result<Value, Failure> {
        self.post("generate", request)
    }

    pub fn unload(&self, tag: &str) -> Result<(), Failure> {
        self.generate(&json!({ "model": tag, "keep_alive": 0, "stream": false }))?;
        Ok(())
    }

    fn get(&self, path: &str) -> Result<Value, Failure> {
        let response = self.agent.get(self.api_url(path)).call();
        self.read_reply(response, "")
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let request = self.agent.post(self.api_url(path)).content_type("application/json");
        let response = request.send(body.to_string());
        self.read_reply(response, body["model"].as_str().unwrap_or_default())
    }

    fn api_url(&self, path: &str) -> String {
        format!("{}/api/{path}", self.url)
    }

    /// The JSON object of a successful response. `tag` names the model that was asked about.
    fn read_reply(
        &self,
        response: Result<Response, ureq::Error>,
        tag: &str,
    ) -> Result<Value, Failure> {
        let url = &self.url;
        let mut response = response.map_err(|error| {
            Failure::crashed(format!(
                "no Ollama server answers at {url} ({error}); \
                 start one with `ollama serve`, or set `endpoint`"
            ))
        })?;
        let status = response.status();
        let reply: Value = serde_json::from_slice(&read_body(&mut response)?).unwrap_or_default();

        let Some(error) = reply["error"].as_str() else {
            if status.is_success() && reply.is_object() {
                return Ok(reply);
            }
            return Err(Failure::crashed(format!(
                "{url} answers {status} without Ollama's JSON; check `endpoint`"
            )));
        };
        if status == 404 {
            return Err(Failure::crashed(format!(
                "the Ollama server at {url} has no model `{tag}`; \
                 get it with `ollama pull {tag}`, or `ollama create` it from a GGUF file"
            )));
        }
        if let Some(failure) = out_of_memory::recognize(error) {
            return Err(failure);
        }
        // Ollama's errors have no codes, so only the text tells that a prompt is too long.
        if error.contains("context length") {
            return Err(Failure::unsupported(format!("Ollama: {}", excerpt::start(error, 300))));
        }
        Err(Failure::crashed(format!("Ollama answers {status}: {}", excerpt::start(error, 300))))
    }
}

fn read_body(response: &mut Response) -> Result<Vec<u8>, Failure> {
    match response.body_mut().with_config().limit(MAX_REPLY_MIB * MIB).read_to_vec() {
        Ok(body) => Ok(body),
        Err(ureq::Error::BodyExceedsLimit(_)) => Err(Failure::crashed(format!(
            "Ollama's reply is over the limit of {MAX_REPLY_MIB} MiB"
        ))),
        Err(error) => Err(Failure::crashed(format!("Ollama's reply broke off: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_an_endpoint_becomes_a_url() {
        for (endpoint, url) in [
            ("https://example.test", "https://example.test/"),
            (" example.test:80 ", "http://example.test:80/"),
            ("example.test/", "http://example.test:11434/"),
            (":8080", "http://127.0.0.1:8080/"),
            ("[::1]", "http://[::1]:11434/"),
            ("[::1]:8080", "http://[::1]:8080/"),
        ] {
            assert_eq!(address(endpoint).unwrap().to_string(), url);
        }
        for endpoint in ["", "ftp://example.test", "two words"] {
            assert_eq!(address(endpoint), None, "{endpoint}");
        }
    }
}
