//! Starts one worker, listens to it until its deadline, and leaves nothing of it running.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::Halt;
use super::transcript::{Listener, Transcript};
use crate::domain::protocol::{Progress, Request, Task, WORKER_ARGUMENT};
use crate::sys::{self, Signal};

/// How long a worker has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How soon an interruption is noticed when its signal went to another thread.
const TICK: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 64 << 10;

/// How to start a worker.
#[derive(Clone)]
pub struct Launcher {
    pub program: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// Whether its cases run with blank weights and no limit, only to be counted.
    pub count_only: bool,
}

/// A worker and its process group. However this goes out of scope, they are gone.
struct Process {
    child: Child,
    status: Option<ExitStatus>,
    /// Each is absent once it has closed.
    channel: Option<UnixStream>,
    log: Option<PipeReader>,
}

impl Launcher {
    /// This very program. `RUNNER_WORKER` names another, which lets tests pair a parent built
    /// without CUDA with a worker built with it.
    pub fn own() -> Self {
        let program =
            std::env::var_os("RUNNER_WORKER").map_or_else(sys::own_executable, PathBuf::from);
        Self { program, ..Self::parent() }
    }

    /// This very program, which alone can download.
    pub fn parent() -> Self {
        Self { program: sys::own_executable(), environment: Vec::new(), count_only: false }
    }

    /// The same, but for the program, if one is given.
    pub fn running(&self, program: Option<&Path>) -> Self {
        Self { program: program.unwrap_or(&self.program).into(), ..self.clone() }
    }

    pub(super) fn supervise(
        &self,
        task: Task,
        threads: u64,
        timeout: f64,
    ) -> Result<Transcript, Halt> {
        self.watch(task, threads, timeout, &|_| {})
    }

    /// Like [`Launcher::supervise`], and shows how far the worker says that it has got.
    pub(super) fn watch(
        &self,
        task: Task,
        threads: u64,
        timeout: f64,
        show: &dyn Fn(&Progress),
    ) -> Result<Transcript, Halt> {
        if sys::interrupted() {
            return Err(Halt::Interrupted);
        }
        let start = Instant::now();
        let timeout = Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX);
        let mut process = self.spawn(task, threads, timeout)?;
        let mut listener = Listener::default();

        let keep_waiting = |listener: &Listener| {
            listener.progress.iter().for_each(show);
            !sys::interrupted() && !listener.is_garbled()
        };
        let in_time =
            process.listen(&mut listener, timeout.saturating_sub(start.elapsed()), keep_waiting)?;
        if process.channel.is_some() {
            sys::signal_group(process.child.id(), Signal::Terminate);
            process.listen(&mut listener, GRACE, |_| true)?;
        }
        let status = process.end()?;
        process.drain_log(&mut listener)?;
        if sys::interrupted() && !listener.has_answer() {
            return Err(Halt::Interrupted);
        }
        Ok(listener.finish(status, !in_time, start.elapsed()))
    }

    fn spawn(&self, task: Task, threads: u64, timeout: Duration) -> io::Result<Process> {
        let (mut channel, workers_end) = UnixStream::pair()?;
        let (log, log_writer) = io::pipe()?;
        // With no `pre_exec` hook this uses `posix_spawn`, whose cost does not grow with the parent.
        let child = Command::new(&self.program)
            .arg0("runner")
            .arg(WORKER_ARGUMENT)
            .envs(self.environment.iter().cloned())
            .envs(
                ["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"].map(|name| (name, threads.to_string())),
            )
            .stdin(OwnedFd::from(workers_end))
            .stdout(log_writer.try_clone()?)
            .stderr(log_writer)
            .process_group(0)
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", self.program.display()))
            })?;
        let mut request =
            serde_json::to_vec(&Request { parent: std::process::id(), task }).unwrap_or_default();
        request.push(b'\n');
        // A worker that does not take its request shows that by how it ends.
        let _ = channel.set_write_timeout(Some(timeout)).and_then(|()| channel.write_all(&request));
        Ok(Process { child, status: None, channel: Some(channel), log: Some(log) })
    }
}

impl Process {
    /// Reads until the channel closes or `go_on` says no. Returns false if the time ran out first.
    fn listen(
        &mut self,
        listener: &mut Listener,
        time: Duration,
        go_on: impl Fn(&Listener) -> bool,
    ) -> io::Result<bool> {
        let start = Instant::now();
        while self.channel.is_some() && go_on(listener) {
            let Some(left) = time.checked_sub(start.elapsed()) else { return Ok(false) };
            let fds = [self.channel.as_ref().map(AsFd::as_fd), self.log.as_ref().map(AsFd::as_fd)];
            let [channel_ready, log_ready] = sys::wait_readable(fds, left.min(TICK))?;
            if channel_ready {
                read_some(&mut self.channel, |bytes| listener.hear(bytes));
            }
            if log_ready {
                read_some(&mut self.log, |bytes| listener.log(bytes));
            }
        }
        Ok(true)
    }

    /// Takes what is already in the pipe. A descendant that left the group could write forever.
    fn drain_log(&mut self, listener: &mut Listener) -> io::Result<()> {
        for _ in 0..16 {
            if sys::wait_readable([self.log.as_ref().map(AsFd::as_fd)], Duration::ZERO)? == [false]
            {
                break;
            }
            read_some(&mut self.log, |bytes| listener.log(bytes));
        }
        Ok(())
    }

    /// Kills the group, then reaps its leader. A leader that was already exiting keeps its status.
    fn end(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        sys::signal_group(self.child.id(), Signal::Kill);
        // In case it has moved to another group.
        let _ = self.child.kill();
        Ok(*self.status.insert(self.child.wait()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

fn read_some(source: &mut Option<impl Read>, take: impl FnOnce(&[u8])) {
    let mut buffer = [0; READ_BYTES];
    match source.as_mut().map(|source| source.read(&mut buffer)) {
        Some(Ok(length @ 1..)) => take(&buffer[..length]),
        Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
        _ => *source = None,
    }
}
