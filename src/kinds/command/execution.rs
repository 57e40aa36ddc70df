//! One execution of a program, which leaves none of its processes running.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::exit::Exit;
use super::memory::{MemoryWatch, PeakMemory};
use crate::domain::protocol::Message;
use crate::recorder::Recorder;
use crate::sys::subreaper;

const READ_BUFFER_BYTES: usize = 16 << 10;
/// How much of the end of the program's output is kept, to explain a failure.
const TAIL_BYTES: usize = 8 << 10;

/// Runs the program to its end, and updates `peak`. Whatever it leaves running is then ended too.
pub fn execute(
    mut command: Command,
    watch: MemoryWatch,
    peak: &mut PeakMemory,
    out: &mut Recorder,
) -> io::Result<Exit> {
    let (output_reader, output_writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(output_writer.try_clone()?).stderr(output_writer);
    // In a group of its own, a script's `kill 0` does not reach this worker.
    command.process_group(0);
    let start = Instant::now();
    let main_process = command.spawn()?.id();
    out.send(|| Message::ProgramStarted { group: main_process });
    // The command still holds the pipe's writing end, which would keep the output from ending.
    drop(command);

    let earlier_peak = *peak;
    let (done_sender, done_receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || watch.poll_until(&done_receiver, earlier_peak));
        let relay = scope.spawn(|| relay_output(output_reader));
        let ended = wait_for_all_processes(main_process, start);
        drop(done_sender);
        out.send(|| Message::ProgramEnded { wait_status: ended.main_status.into_raw() });

        *peak = watcher.join().map_err(|_| io::Error::other("watching the program failed"))?;
        peak.record_process_peak(ended.largest_peak);
        Ok(Exit {
            status: ended.main_status,
            run_time: ended.main_run_time,
            output_tail: relay.join().unwrap_or_default(),
        })
    })
}

/// What the kernel reported as a program's processes ended.
#[derive(Default)]
struct EndedProcesses {
    main_status: ExitStatus,
    main_run_time: Duration,
    /// The largest peak resident set among them, in bytes.
    largest_peak: u64,
}

/// Reaps children until none is left. Once the main process has ended, it ends the others.
fn wait_for_all_processes(main_process: u32, start: Instant) -> EndedProcesses {
    let mut ended = EndedProcesses::default();
    while let Some(reaped) = subreaper::reap() {
        ended.largest_peak = ended.largest_peak.max(reaped.peak);
        if reaped.process == main_process {
            ended.main_status = reaped.status;
            ended.main_run_time = start.elapsed();
            if subreaper::has_children() {
                subreaper::end_descendants();
            }
        }
    }
    ended
}

/// Copies the program's output to standard error, which is the case's log. Gives its end.
fn relay_output(mut output: PipeReader) -> String {
    let mut tail = VecDeque::new();
    let mut buffer = [0; READ_BUFFER_BYTES];
    while let Ok(length) = output.read(&mut buffer)
        && length > 0
    {
        let chunk = &buffer[..length];
        let _ = io::stderr().write_all(chunk);
        tail.extend(chunk);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
    String::from_utf8_lossy(tail.make_contiguous()).into()
}
