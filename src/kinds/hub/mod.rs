//! Fetches files from the Hugging Face hub. A file appears in the cache only once it is whole.

mod cache;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ring::digest::{Context, SHA256};

use self::cache::{Folder, variable};
use super::http::{self, Response, header};
use super::kind::OnProgress;
use crate::domain::protocol::Progress;
use crate::domain::units::MIB;
use crate::recorder::Failure;
use crate::sys::atomic_file;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const STALL_SECONDS: u64 = 30;
/// A header is fetched in pieces of this size, up to the limit.
const PIECE: u64 = 4 * MIB;
const MAX_START: u64 = 64 * MIB;

/// Whether a source that is no file could be a repository's name.
pub fn is_id(name: &str) -> bool {
    let is_word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_file = [".json", ".gguf", ".safetensors"]
        .iter()
        .any(|ending| name.to_lowercase().ends_with(ending));
    name.split('/').count() <= 2 && name.split('/').all(is_word) && !is_file
}

/// Whether a name stays inside the folder that it is joined to.
fn is_inside(name: &str) -> bool {
    name.split('/').all(|part| !["", ".", ".."].contains(&part))
}

fn escape(text: &str) -> String {
    let byte = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(byte).collect()
}

enum Setback {
    /// Another attempt may do better.
    Passing(String),
    Lasting(String),
}

impl From<ureq::Error> for Setback {
    fn from(error: ureq::Error) -> Self {
        Self::Passing(error.to_string())
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Lasting(format!("the cache cannot be written: {error}; HF_HOME moves it"))
    }
}

fn with_retries<T>(mut attempt: impl FnMut() -> Result<T, Setback>) -> Result<T, String> {
    let mut tries = 1;
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(Setback::Lasting(problem)) => return Err(problem),
            Err(Setback::Passing(problem)) if tries == ATTEMPTS => {
                return Err(format!("{problem}, after {ATTEMPTS} attempts"));
            }
            Err(Setback::Passing(_)) => std::thread::sleep(FIRST_PAUSE * 2u32.pow(tries - 1)),
        }
        tries += 1;
    }
}

/// What the hub says of a file.
struct Listing {
    commit: String,
    etag: String,
    size: Option<u64>,
}

pub struct Repository {
    id: String,
    revision: String,
    endpoint: String,
    token: Option<String>,
    pub is_offline: bool,
    agent: ureq::Agent,
    folder: Folder,
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.id, self.revision)
    }
}

impl Repository {
    pub fn new(id: &str, revision: Option<&str>) -> Result<Self, Failure> {
        let revision = revision.unwrap_or("main");
        if !is_inside(revision) {
            return Err(Failure::refusal(format!(
                "`{revision}` is not a branch, a tag or a commit"
            )));
        }
        let token_file = variable("HF_TOKEN_PATH")
            .map(PathBuf::from)
            .or(cache::home().map(|home| home.join("token")));
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(token_file?).ok());
        let stall = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let stall = Some(Duration::from_secs(stall.unwrap_or(STALL_SECONDS).min(u32::MAX.into())));
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        Ok(Self {
            id: id.into(),
            revision: revision.into(),
            endpoint: variable("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .into(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            is_offline: variable("HF_HUB_OFFLINE").is_some_and(is_on),
            agent: http::client().timeout_per_read(stall).build().into(),
            folder: Folder::of(id)?,
        })
    }

    /// The file in the cache, fetched if need be; absent if the repository has no such file, or
    /// offline if the cache has none.
    pub fn fetch(&self, file: &str, on_progress: OnProgress) -> Result<Option<PathBuf>, Failure> {
        self.fetch_with(file, |listing| {
            let _lock = self.folder.lock(&listing.etag)?;
            if !self.folder.blob(&listing.etag).is_file() {
                self.download(file, listing, on_progress)?;
            }
            Ok(self.folder.publish(&self.revision, &listing.commit, file, &listing.etag)?)
        })
    }

    /// Like [`Repository::fetch`], but for as little of the file's start as `is_enough`, which is
    /// kept in `own_cache`.
    pub fn fetch_start(
        &self,
        file: &str,
        own_cache: Option<&Path>,
        is_enough: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<PathBuf>, Failure> {
        let folder = own_cache.map_or_else(std::env::temp_dir, PathBuf::from).join("headers");
        // Names the version that was last fetched, for when the hub cannot be asked.
        let latest = folder.join(escape(&format!("{}/{}/{file}", self.id, self.revision)));
        let fetched = self.fetch_with(file, |listing| {
            let (path, mut start) = (folder.join(format!("{}.gguf", listing.etag)), Vec::new());
            while !path.is_file() {
                let from = start.len() as u64;
                let reply =
                    self.get(file, listing, &format!("bytes={from}-{}", from + PIECE - 1))?;
                let skipped = if reply.status() == 206 { 0 } else { from };
                let mut body = reply.into_body().into_reader();
                let read = io::copy(&mut body.by_ref().take(skipped), &mut io::sink())
                    .and_then(|_| body.take(PIECE).read_to_end(&mut start));
                let read = read.map_err(|error| Setback::Passing(error.to_string()))? as u64;
                if is_enough(&start) || read < PIECE || from + read >= MAX_START {
                    atomic_file::write(&path, &start)?;
                }
            }
            atomic_file::write(&latest, listing.etag.as_bytes())?;
            Ok(path)
        });
        let kept = fs::read_to_string(latest)
            .ok()
            .map(|etag| folder.join(format!("{etag}.gguf")))
            .filter(|path| path.is_file());
        match (fetched, kept) {
            (Ok(None), kept) if self.is_offline => Ok(kept),
            (Err(_), kept @ Some(_)) => Ok(kept),
            (fetched, _) => fetched,
        }
    }

    fn fetch_with(
        &self,
        file: &str,
        mut transfer: impl FnMut(&Listing) -> Result<PathBuf, Setback>,
    ) -> Result<Option<PathBuf>, Failure> {
        if !is_inside(file) {
            return Err(Failure::refusal(format!("`{file}` is not a file within a repository")));
        }
        let fail =
            |problem: String| Failure::crashed(format!("cannot fetch {file} of {self}: {problem}"));
        let cached = self.folder.find(&self.revision, file);
        if self.is_offline {
            return Ok(cached);
        }
        let listing = match &cached {
            // A commit never changes, and without a network the last copy is the best there is.
            Some(_) if self.revision.len() == 40 => return Ok(cached),
            Some(_) => match self.list(file) {
                Ok(listing) => listing,
                Err(_) => return Ok(cached),
            },
            None => with_retries(|| self.list(file)).map_err(fail)?,
        };
        let Some(listing) = listing else { return Ok(None) };
        match self.folder.find(&listing.commit, file) {
            Some(current) if cached.as_ref() == Some(&current) => Ok(cached),
            _ => with_retries(|| transfer(&listing)).map(Some).map_err(fail),
        }
    }

    pub fn not_cached(&self, file: &str) -> Failure {
        Failure::crashed(format!("{file} of {self} is not in the cache, and HF_HUB_OFFLINE is set"))
    }

    fn url(&self, revision: &str, file: &str) -> String {
        let file: Vec<_> = file.split('/').map(escape).collect();
        format!("{}/{}/resolve/{}/{}", self.endpoint, self.id, escape(revision), file.join("/"))
    }

    fn sign<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    fn list(&self, file: &str) -> Result<Option<Listing>, Setback> {
        let mut url = self.url(&self.revision, file);
        // The hub's own redirects, as for a renamed repository, are followed. Those to storage are not.
        for _ in 0..ATTEMPTS {
            let reply =
                self.sign(self.agent.head(&url)).config().max_redirects(0).build().call()?;
            let is_redirect = reply.status().is_redirection();
            if let Some(path) =
                header(&reply, "location").filter(|to| is_redirect && to.starts_with('/'))
            {
                url = self.endpoint.splitn(4, '/').take(3).collect::<Vec<_>>().join("/") + path;
                continue;
            } else if reply.status() == 404
                && header(&reply, "x-error-code").is_none_or(|code| code == "EntryNotFound")
            {
                return Ok(None);
            }
            let reply = self.accept(reply)?;
            let word = |name| {
                let word = header(&reply, name)?.trim_start_matches("W/").trim_matches('"');
                (!word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
                    .then(|| word.to_owned())
            };
            let size = word("x-linked-size").or(word("content-length").filter(|_| !is_redirect));
            return match word("x-repo-commit").zip(word("x-linked-etag").or(word("etag"))) {
                Some((commit, etag)) => Ok(Some(Listing {
                    commit,
                    etag,
                    size: size.and_then(|size| size.parse().ok()),
                })),
                None => Err(Setback::Lasting(
                    "the reply names no commit or ETag, so it is not a hub's; check HF_ENDPOINT"
                        .into(),
                )),
            };
        }
        Err(Setback::Lasting("the hub keeps redirecting".into()))
    }

    fn accept(&self, reply: Response) -> Result<Response, Setback> {
        let answer = format!("the hub answers {}", reply.status());
        match reply.status().as_u16() {
            ..=399 => Ok(reply),
            404 if header(&reply, "x-error-code") == Some("RevisionNotFound") => {
                Err(Setback::Lasting(format!("{answer}; check `revision`")))
            }
            401 | 403 | 404 => Err(Setback::Lasting(format!(
                "{answer}, and there is no such folder beside the spec; check the name, and for a gated or private model set HF_TOKEN"
            ))),
            408 | 429 | 500.. => Err(Setback::Passing(answer)),
            _ => Err(Setback::Lasting(answer)),
        }
    }

    fn get(&self, file: &str, listing: &Listing, range: &str) -> Result<Response, Setback> {
        let request = self.sign(self.agent.get(self.url(&listing.commit, file)));
        self.accept(if range.is_empty() { request } else { request.header("range", range) }.call()?)
    }

    /// Goes on from where an earlier attempt stopped.
    fn download(
        &self,
        file: &str,
        listing: &Listing,
        on_progress: OnProgress,
    ) -> Result<(), Setback> {
        let blob = self.folder.blob(&listing.etag);
        let partial = blob.with_added_extension("incomplete");
        let mut out = File::options().read(true).append(true).create(true).open(&partial)?;
        let mut done =
            Some(out.metadata()?.len()).filter(|&done| Some(done) < listing.size).unwrap_or(0);
        let reply = self.get(
            file,
            listing,
            &if done > 0 { format!("bytes={done}-") } else { String::new() },
        )?;
        done = if reply.status() == 206 { done } else { 0 };
        out.set_len(done)?;
        let (mut body, mut buffer) = (reply.into_body().into_reader(), vec![0; MIB as usize]);
        let mut told: Option<Instant> = None;
        while done <= listing.size.unwrap_or(u64::MAX) {
            if told.is_none_or(|told| told.elapsed() > Duration::from_millis(200)) {
                on_progress(Progress {
                    what: format!("Downloading {file} of {}", self.id),
                    done,
                    total: listing.size.unwrap_or(0),
                });
                told = Some(Instant::now());
            }
            match body.read(&mut buffer).map_err(|error| Setback::Passing(error.to_string()))? {
                0 => break,
                length => out.write_all(&buffer[..length]).map(|()| done += length as u64)?,
            }
        }
        if listing.size.is_some_and(|size| done < size) {
            return Err(Setback::Passing("the download ends early".into()));
        }
        // A large file's ETag is its SHA-256.
        if listing.size.is_some_and(|size| done > size)
            || (listing.etag.len() == 64 && sha256(&mut out)? != listing.etag)
        {
            fs::remove_file(&partial)?;
            return Err(Setback::Passing("the download does not match its checksum".into()));
        }
        out.sync_all()?;
        Ok(fs::rename(partial, blob)?)
    }
}

fn sha256(file: &mut File) -> io::Result<String> {
    let (mut digest, mut buffer) = (Context::new(&SHA256), vec![0; MIB as usize]);
    file.rewind()?;
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
