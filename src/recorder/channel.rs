//! The worker's end of the socket to its parent.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crate::domain::protocol::{Message, Request, Task, VERSION};
use crate::meter::heap;
use crate::sys;

pub struct Channel {
    /// It is never closed, because the allocator may write to it from any thread at any time.
    socket: &'static UnixStream,
}

/// Greets the parent on standard input, and reads the task that it sends.
pub fn connect() -> io::Result<(Channel, Task)> {
    let socket = sys::take_stdin_socket()?;
    // Fails unless standard input really is a socket.
    socket.local_addr()?;
    let mut channel = Channel { socket: Box::leak(Box::new(socket)) };
    heap::report_exhaustion_to(channel.socket);
    channel.send(&Message::Hello { protocol: VERSION });

    let mut line = String::new();
    BufReader::new(channel.socket).read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    sys::die_with_parent(request.parent)?;
    Ok((channel, request.task))
}

impl Channel {
    /// Sends a message, or ends the process if the parent has gone.
    pub fn send(&mut self, message: &Message) {
        heap::uncounted(|| {
            let mut line = serde_json::to_vec(message).expect("messages have only string keys");
            line.push(b'\n');
            if self.socket.write_all(&line).is_err() {
                sys::exit_now(1);
            }
        });
    }
}

impl Drop for Channel {
    /// Tells the parent that the answer is complete, so that it need not wait for the exit.
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}
