//! The worker's end of the channel.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use crate::domain::protocol::{Message, Request, Task, VERSION};
use crate::meter::heap;
use crate::sys;

pub struct Channel {
    socket: UnixStream,
}

pub fn connect() -> io::Result<(Channel, Task)> {
    let socket = sys::take_stdin_socket()?;
    // Fails unless standard input really is a socket.
    socket.local_addr()?;
    heap::report_to(socket.as_raw_fd());
    let mut out = Channel { socket };
    out.send(&Message::Hello { protocol: VERSION });
    let mut line = String::new();
    BufReader::new(&out.socket).read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    sys::die_with_parent(request.parent)?;
    Ok((out, request.task))
}

impl Channel {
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
}
