//! The worker's end of the channel.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use crate::domain::metric::Metric;
use crate::domain::protocol::{Message, Request, Task, VERSION};
use crate::meter::heap;
use crate::sys;

/// Sends figures to the parent at once, so that they survive whatever happens next.
pub struct Recorder {
    socket: UnixStream,
}

pub fn connect() -> io::Result<(Recorder, Task)> {
    let socket = sys::take_stdin_socket()?;
    // Fails unless standard input really is a socket.
    socket.local_addr()?;
    heap::report_to(socket.as_raw_fd());
    let mut out = Recorder { socket };
    out.send(&Message::Hello { protocol: VERSION });
    let mut line = String::new();
    BufReader::new(&out.socket).read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    sys::die_with_parent(request.parent)?;
    Ok((out, request.task))
}

impl Recorder {
    pub fn send(&mut self, message: &Message) {
        heap::uncounted(|| {
            let mut line = serde_json::to_vec(message).expect("messages have only string keys");
            line.push(b'\n');
            if self.socket.write_all(&line).is_err() {
                // Nobody is left to tell.
                sys::exit_now(1);
            }
        });
    }

    /// A value that is not a finite number is unknown, and so is left out.
    pub fn metric(&mut self, metric: Metric, value: f64, source: &str) {
        if value.is_finite() {
            heap::uncounted(|| self.send(&Message::Measurement(metric.measured(value, source))));
        }
    }

    pub fn note(&mut self, text: std::fmt::Arguments<'_>) {
        heap::uncounted(|| self.send(&Message::Note(text.to_string())));
    }
}
