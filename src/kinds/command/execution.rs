//! One execution of a program, which leaves none of its processes running.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;

use super::exit::Exit;
use super::memory::{MemoryWatch, PeakMemory};
use crate::sys::subreaper;

const READ_BUFFER_BYTES: usize = 16 << 10;
/// How much of the end of the program's output is kept, to explain a failure.
const TAIL_BYTES: usize = 8 << 10;

/// Runs the program to its end, and updates `peak`. Whatever it leaves running is then ended too.
pub fn execute(
    mut command: Command,
    watch: MemoryWatch,
    peak: &mut PeakMemory,
) -> io::Result<Exit> {
    let (output_reader, output_writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(output_writer.try_clone()?).stderr(output_writer);
    let main_process = command.spawn()?.id();
    // The command still holds the pipe's writing end, which would keep the output from ending.
    drop(command);

    let earlier_peak = *peak;
    let (done_sender, done_receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || watch.poll_until(&done_receiver, earlier_peak));
        let relay = scope.spawn(|| relay_output(output_reader));
        let ended = wait_for_all_processes(main_process);
        drop(done_sender);

        *peak = watcher.join().map_err(|_| io::Error::other("watching the program failed"))?;
        peak.record_process_peak(ended.largest_peak);
        Ok(Exit { status: ended.main_status, output_tail: relay.join().unwrap_or_default() })
    })
}

/// What the kernel reported as a program's processes ended.
#[derive(Default)]
struct EndedProcesses {
    main_status: ExitStatus,
    /// The largest peak resident set among them, in bytes.
    largest_peak: u64,
}

/// Reaps children until none is left. Once the main process has ended, it ends the others.
fn wait_for_all_processes(main_process: u32) -> EndedProcesses {
    let mut ended = EndedProcesses::default();
    while let Some(reaped) = subreaper::reap() {
        ended.largest_peak = ended.largest_peak.max(reaped.peak);
        if reaped.process == main_process {
            ended.main_status = reaped.status;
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
