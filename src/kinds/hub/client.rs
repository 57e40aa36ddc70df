//! The hub's HTTP API: a file's metadata, and its content.

use ureq::RequestBuilder;
use ureq::http::StatusCode;

use super::names::percent_encode;
use super::retry::FetchError;
use super::{environment, redirect, status};
use crate::kinds::http::{self, Response, header};

const MAX_REDIRECTS: u32 = 10;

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
        if status::is_missing_file(&response) {
            return Ok(None);
        }
        self.check_status(&response)?;

        let commit = identifier_header(&response, "x-repo-commit");
        let etag =
            identifier_header(&response, "x-linked-etag").or(identifier_header(&response, "etag"));
        let (Some(commit), Some(etag)) = (commit, etag) else {
            let problem = if response.status().is_redirection() {
                "the hub redirects to another host, and names no commit or ETag; \
                 set HF_ENDPOINT to the host that has the files"
            } else {
                "the reply names no commit or ETag, so it is not a hub's; check HF_ENDPOINT"
            };
            return Err(FetchError::Permanent(problem.into()));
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
        self.check_status(&response)?;
        Ok(response)
    }

    /// Sends a HEAD request, and follows redirects within the hub, as for a renamed repository.
    /// A redirect to the hub's storage is not followed, since it holds the file's metadata itself.
    fn head(&self, mut url: String) -> Result<Response, FetchError> {
        for _ in 0..MAX_REDIRECTS {
            let request = self.authorize(self.agent.head(&url));
            let response = request.config().max_redirects(0).build().call()?;
            if response.status().is_redirection()
                && header(&response, "x-linked-etag").is_none()
                && let Some(location) = header(&response, "location")
                && let Some(next_url) = redirect::within_hub(&url, location)
            {
                url = next_url;
            } else {
                return Ok(response);
            }
        }
        Err(FetchError::Permanent("the hub keeps redirecting".into()))
    }

    fn check_status(&self, response: &Response) -> Result<(), FetchError> {
        status::check(response, self.access_token.is_some())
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
