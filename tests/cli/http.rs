//! A small HTTP server on loopback, to stand in for a peer that misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, with their names in lower case.
    pub head: String,
    pub body: String,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    // An empty line ends the head.
    while reader.read_line(&mut head).unwrap_or(0) > "\r\n".len() {}

    let content_length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let body_length = content_length.map_or(0, |length| length.parse().unwrap());
    let mut body = String::new();
    let _ = reader.take(body_length).read_to_string(&mut body);
    Request { head, body }
}

impl Server {
    /// It serves until the tests end.
    pub fn start(mut answer: impl FnMut(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = stream.unwrap();
                let request = read_request(&stream);
                requests.lock().unwrap().push(request.clone());
                // The client may hang up on an answer that it does not like.
                let _ = stream.write_all(&answer(&request));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
