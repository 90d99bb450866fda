//! HTTP on a bare socket, for stand-in servers and for clients that misbehave.

use std::io::{BufRead, BufReader, Read};

/// A request or a reply, as it was sent.
pub struct Message {
    /// With the empty line that ends it.
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    /// Gives `None` if the connection breaks, or ends before a message. What follows the message may be lost.
    pub fn read(stream: impl Read) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while reader.read_line(&mut head).ok()? > "\r\n".len() {}
        if head.is_empty() {
            return None;
        }
        let headers = head.to_lowercase();
        let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = Vec::new();
        // A reply to HEAD has less than its stated length.
        (&mut reader).take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
        while headers.contains("transfer-encoding: chunked") && !body.ends_with(b"\r\n0\r\n\r\n") {
            if reader.read_until(b'\n', &mut body).ok()? == 0 {
                return None;
            }
        }
        Some(Self { head, body })
    }

    pub fn first_line(&self) -> &str {
        self.head.lines().next().unwrap()
    }
}
