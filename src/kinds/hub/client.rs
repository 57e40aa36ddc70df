//! The hub's HTTP API: a file's metadata, and its content.

use ureq::RequestBuilder;
use ureq::http::StatusCode;

use super::environment;
use super::names::percent_encode;
use super::retry::FetchError;
use crate::kinds::http::{self, Response, header};

const MAX_REDIRECTS: u32 = 5;

/// One version of a file on the hub.
pub struct RemoteFile {
    /// Its path within the repository.
    pub name: String,
    pub commit: String,
    /// Identifies the content. For a large file, it is the SHA-256.
    pub etag: String,
    pub size: Option<u64>,
}

/// Makes the requests for one repository.
pub struct Client {
    pub repository_id: String,
    endpoint: String,
    access_token: Option<String>,
    agent: ureq::Agent,
}

impl Client {
    pub fn new(repository_id: &str) -> Self {
        let config = http::client_config().timeout_per_read(Some(environment::read_timeout()));
        Self {
            repository_id: repository_id.to_owned(),
            endpoint: environment::endpoint(),
            access_token: environment::access_token(),
            agent: config.build().into(),
        }
    }

    /// Asks which version of a file `revision` has. Absent if it has no such file.
    pub fn look_up(&self, revision: &str, name: &str) -> Result<Option<RemoteFile>, FetchError> {
        let response = self.head(self.file_url(revision, name))?;
        if is_missing_file(&response) {
            return Ok(None);
        }
        check_status(&response)?;

        let commit = identifier_header(&response, "x-repo-commit");
        let etag =
            identifier_header(&response, "x-linked-etag").or(identifier_header(&response, "etag"));
        let (Some(commit), Some(etag)) = (commit, etag) else {
            return Err(FetchError::Permanent(
                "the reply names no commit or ETag, so it is not a hub's; check HF_ENDPOINT".into(),
            ));
        };
        Ok(Some(RemoteFile {
            name: name.to_owned(),
            commit: commit.to_owned(),
            etag: etag.to_owned(),
            size: file_size(&response),
        }))
    }

    /// Starts to download a file. `range` is the value of a `Range` header, such as `bytes=100-`.
    pub fn get(&self, file: &RemoteFile, range: Option<String>) -> Result<Response, FetchError> {
        let url = self.file_url(&file.commit, &file.name);
        let mut request = self.authorize(self.agent.get(url));
        if let Some(range) = range {
            request = request.header("range", range);
        }
        let response = request.call()?;
        check_status(&response)?;
        Ok(response)
    }

    /// Sends a HEAD request, and follows redirects within the hub, as for a renamed repository.
    /// A redirect to the hub's storage is not followed, since it holds the file's metadata itself.
    fn head(&self, mut url: String) -> Result<Response, FetchError> {
        for _ in 0..MAX_REDIRECTS {
            let request = self.authorize(self.agent.head(&url));
            let response = request.config().max_redirects(0).build().call()?;
            if response.status().is_redirection()
                && let Some(location) = header(&response, "location")
                && location.starts_with('/')
            {
                url = format!("{}{location}", self.origin());
            } else {
                return Ok(response);
            }
        }
        Err(FetchError::Permanent("the hub keeps redirecting".into()))
    }

    /// The endpoint without its path: `https://host` for `https://host/mirror`.
    fn origin(&self) -> &str {
        match self.endpoint.match_indices('/').nth(2) {
            Some((path_start, _)) => &self.endpoint[..path_start],
            None => &self.endpoint,
        }
    }

    fn file_url(&self, revision: &str, name: &str) -> String {
        let revision = percent_encode(revision);
        let segments: Vec<String> = name.split('/').map(percent_encode).collect();
        let path = segments.join("/");
        format!("{}/{}/resolve/{revision}/{path}", self.endpoint, self.repository_id)
    }

    fn authorize<Body>(&self, request: RequestBuilder<Body>) -> RequestBuilder<Body> {
        match &self.access_token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }
}

/// Whether the body is the range that was asked for. A server may send the whole file instead.
pub fn is_partial_content(response: &Response) -> bool {
    response.status() == StatusCode::PARTIAL_CONTENT
}

/// Whether the file is what is missing, and not its repository or revision.
fn is_missing_file(response: &Response) -> bool {
    response.status() == StatusCode::NOT_FOUND
        && matches!(header(response, "x-error-code"), None | Some("EntryNotFound"))
}

/// Turns a status of 400 or more into an error.
fn check_status(response: &Response) -> Result<(), FetchError> {
    let answer = format!("the hub answers {}", response.status());
    match response.status().as_u16() {
        ..=399 => Ok(()),
        404 if header(response, "x-error-code") == Some("RevisionNotFound") => {
            Err(FetchError::Permanent(format!("{answer}; check `revision`")))
        }
        401 | 403 | 404 => Err(FetchError::Permanent(format!(
            "{answer}, and there is no such folder beside the spec; \
             check the name, and for a gated or private model set HF_TOKEN"
        ))),
        // A timeout, a rate limit, or a fault of the server.
        408 | 429 | 500.. => Err(FetchError::Transient(answer)),
        _ => Err(FetchError::Permanent(answer)),
    }
}

fn file_size(response: &Response) -> Option<u64> {
    let mut size = identifier_header(response, "x-linked-size");
    // A redirect's `content-length` is that of its own body.
    if size.is_none() && !response.status().is_redirection() {
        size = identifier_header(response, "content-length");
    }
    size?.parse().ok()
}

/// A header's value, without the quotes and the `W/` of an ETag. Such values become file names, so
/// this gives none that has anything but letters, digits and dashes.
fn identifier_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    let value = header(response, name)?.trim_start_matches("W/").trim_matches('"');
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '-';
    if !value.is_empty() && value.chars().all(is_allowed) { Some(value) } else { None }
}
