//! One execution of a program: watching all of its processes, and leaving none of them.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::meter::nvml::Card;
use crate::sys::{processes, subreaper};

const POLL: Duration = Duration::from_millis(10);
/// Polling waits longer where it would otherwise take more than a twentieth of a core.
const REST_PER_WORK: u32 = 20;
const TAIL_BYTES: usize = 8 << 10;

/// The most that was seen of a program, over any number of executions.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The kernel's count for its largest process.
    pub largest: u64,
    /// The sum over its processes, where several were seen at once.
    pub together: Option<u64>,
    /// NVML's sum over its processes, and the rise of the whole card.
    pub on_card: Option<u64>,
    pub card_rise: Option<u64>,
    /// What it had reached when it was stopped for passing the limit.
    pub stopped_at: Option<u64>,
}

pub struct Ended {
    pub status: ExitStatus,
    /// The end of what it printed.
    pub tail: String,
}

impl Usage {
    /// Gives what the program holds now, on the device that counts.
    fn poll(&mut self, card: Option<&Card>) -> Option<u64> {
        match (card, &processes::descendants()[..]) {
            (Some(card), tree) => {
                let (own, rise) = (card.held_by(tree), card.rise());
                (self.on_card, self.card_rise) = (self.on_card.max(own), self.card_rise.max(rise));
                // The rise may be another program's, so it never stops this one.
                own
            }
            (None, []) => None,
            (None, [only]) => processes::resident_set(*only),
            (None, tree) => {
                let sum = Some(
                    tree.iter().filter_map(|&process| processes::proportional_set(process)).sum(),
                );
                self.together = self.together.max(sum);
                sum
            }
        }
    }

    fn watch(mut self, card: Option<&Card>, limit: Option<u64>, done: &Receiver<()>) -> Self {
        let mut rest = POLL;
        while done.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let start = Instant::now();
            let held = self.poll(card);
            rest = (start.elapsed() * REST_PER_WORK).clamp(POLL, 25 * POLL);
            self.stopped_at =
                self.stopped_at.or(held.filter(|&held| limit.is_some_and(|limit| held > limit)));
            if self.stopped_at.is_some() || subreaper::must_end() {
                subreaper::end_descendants();
            }
        }
        self
    }
}

/// Copies the program's output to the case's log, and keeps its end.
fn relay(mut output: PipeReader) -> String {
    let (mut tail, mut buffer) = (VecDeque::new(), [0; 16 << 10]);
    while let Ok(length @ 1..) = output.read(&mut buffer) {
        let _ = io::stderr().write_all(&buffer[..length]);
        tail.extend(&buffer[..length]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    String::from_utf8_lossy(tail.make_contiguous()).into()
}

/// Runs the program to its end. What it leaves running is then ended too.
pub fn execute(
    mut command: Command,
    card: Option<&Card>,
    limit: Option<u64>,
    usage: &mut Usage,
) -> io::Result<Ended> {
    let (output, writer) = io::pipe()?;
    let first =
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?.id();
    drop(command);
    let (before, (finished, done)) = (*usage, mpsc::channel());
    std::thread::scope(|scope| {
        let (watcher, tail) =
            (scope.spawn(move || before.watch(card, limit, &done)), scope.spawn(|| relay(output)));
        let (mut status, mut largest) = (ExitStatus::default(), 0);
        while let Some(reaped) = subreaper::reap() {
            largest = largest.max(reaped.peak);
            if reaped.process == first {
                status = reaped.status;
                if subreaper::has_children() {
                    subreaper::end_descendants();
                }
            }
        }
        drop(finished);
        let seen = watcher.join().map_err(|_| io::Error::other("watching the program failed"))?;
        *usage = Usage { largest: seen.largest.max(largest), ..seen };
        Ok(Ended { status, tail: tail.join().unwrap_or_default() })
    })
}
