//! Messages to and from one client.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::{Buf, BufMut, BytesMut};
use pgwire::messages::data::MESSAGE_TYPE_BYTE_DATA_ROW;
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use rustls::{ServerConfig, ServerConnection};

use super::failure::{self, Failure, Result};
use super::peers::Peer;

/// So much is read at once, and written once it has gathered.
const BUFFER_BYTES: usize = 64 << 10;
/// The longest message from a client that has not logged in.
const LONGEST_UNKNOWN: usize = 10_000;

pub(super) struct Wire<'a> {
    pub peer: &'a Peer,
    tls: Option<Box<ServerConnection>>,
    /// Where the next bytes are read to, and those that have not been decoded.
    buffer: Vec<u8>,
    input: BytesMut,
    output: BytesMut,
    /// Where in `output` a row starts that is being written.
    unfinished_row: Option<usize>,
    /// The longest message that it takes.
    pub longest: usize,
    context: DecodeContext,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

fn with_stream<T>(
    mut socket: &TcpStream,
    tls: &mut Option<Box<ServerConnection>>,
    act: impl FnOnce(&mut dyn Stream) -> T,
) -> T {
    match tls {
        Some(tls) => act(&mut rustls::Stream::new(&mut **tls, &mut socket)),
        None => act(&mut socket),
    }
}

impl<'a> Wire<'a> {
    pub fn new(peer: &'a Peer) -> Wire<'a> {
        let (tls, input, output, unfinished_row) = Default::default();
        let (buffer, mut context) =
            (vec![0; BUFFER_BYTES], DecodeContext::new(ProtocolVersion::PROTOCOL3_0));
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        Wire { peer, tls, buffer, input, output, unfinished_row, longest: LONGEST_UNKNOWN, context }
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    pub fn encrypt(&mut self, config: Arc<ServerConfig>) -> Result<()> {
        // Someone on the way could have put them there.
        if !self.input.is_empty() {
            return Err(violation("bytes follow the request for TLS unencrypted"));
        }
        self.flush()?;
        self.tls = Some(ServerConnection::new(config).map_err(io::Error::other)?.into());
        Ok(())
    }

    /// A message that comes before the protocol is agreed, and so has no byte for its type.
    pub fn receive_untyped(&mut self) -> Result<BytesMut> {
        self.frame(0)
    }

    /// The next message, or the error to answer it with.
    pub fn receive(&mut self) -> Result<std::result::Result<PgWireFrontendMessage, (u8, Failure)>> {
        let mut frame = self.frame(1)?;
        // The decoder would mend such SQL, or take it as empty.
        let texts = match frame[0] {
            b'Q' => 1,
            b'P' => 2,
            _ => 0,
        };
        let mut parts = frame[5..].splitn(texts + 1, |&byte| byte == 0);
        let faulty = parts.by_ref().take(texts).filter(|it| str::from_utf8(it).is_err()).count();
        match parts.next() {
            None => return Err(violation("a message's text has no end")),
            Some([_, ..]) if frame[0] == b'Q' => return Err(violation("a query has a zero byte")),
            _ if faulty > 0 => {
                return Ok(Err((
                    frame[0],
                    Failure::new(failure::NOT_UTF8, "the SQL is not UTF-8"),
                )));
            }
            _ => {}
        }
        let message = PgWireFrontendMessage::decode(&mut frame, &self.context)?;
        message.map(Ok).ok_or_else(|| violation("a message is cut short"))
    }

    /// Whether a message of this `kind` has begun to arrive.
    pub fn next_is(&self, kind: u8) -> bool {
        self.input.first() == Some(&kind)
    }

    /// One whole message, whose length follows so many bytes.
    fn frame(&mut self, start: usize) -> Result<BytesMut> {
        self.fill(start + 4)?;
        let length = (&self.input[start..]).get_u32() as usize;
        if length < 4 {
            return Err(violation("a message is shorter than its own length"));
        } else if length > self.longest {
            let longest = self.longest;
            let option =
                if longest == LONGEST_UNKNOWN { "before logging in" } else { "by --max-message" };
            return Err(violation(format!(
                "a message has {length} bytes, and the limit is {longest} {option}"
            )));
        }
        self.fill(start + length)?;
        let frame = self.input.split_to(start + length);
        if length > BUFFER_BYTES {
            // The rest would keep the whole allocation.
            self.input = self.input[..].into();
        }
        Ok(frame)
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        while self.input.len() < bytes {
            self.flush()?;
            self.peer.rest();
            match with_stream(&self.peer.socket, &mut self.tls, |it| it.read(&mut self.buffer)) {
                Ok(0) => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                read => self.input.extend_from_slice(&self.buffer[..read?]),
            }
        }
        Ok(())
    }

    pub fn send(&mut self, message: impl Message) -> Result<()> {
        let start = self.output.len();
        message.encode(&mut self.output).inspect_err(|_| self.output.truncate(start))?;
        self.flush_if_full()
    }

    pub fn notify(&mut self, notice: &str) -> Result<()> {
        self.send(Failure::new("00000", notice).notice("NOTICE"))
    }

    /// Sends a row of so many `columns`, which `write` appends. It is made in place, with no copy.
    pub fn send_row(
        &mut self,
        columns: usize,
        write: impl FnOnce(&mut BytesMut) -> Result<()>,
    ) -> Result<()> {
        let start = self.output.len();
        self.unfinished_row = Some(start);
        self.output.put_u8(MESSAGE_TYPE_BYTE_DATA_ROW);
        let written = with_length(&mut self.output, 4, |output| {
            output.put_i16(columns as i16);
            write(output)
        });
        written.inspect_err(|_| self.drop_unfinished_row())?;
        self.unfinished_row = None;
        self.flush_if_full()
    }

    pub fn drop_unfinished_row(&mut self) {
        self.unfinished_row.take().into_iter().for_each(|start| self.output.truncate(start));
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.output.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// Waits for as long as the client does not read, which is the back pressure on a query.
    pub fn flush(&mut self) -> Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        self.peer.is_sending.store(true, Ordering::Relaxed);
        let write =
            |stream: &mut dyn Stream| stream.write_all(&self.output).and_then(|()| stream.flush());
        let sent = with_stream(&self.peer.socket, &mut self.tls, write);
        self.peer.is_sending.store(false, Ordering::Relaxed);
        if self.output.len() > 4 * BUFFER_BYTES {
            self.output = BytesMut::new();
        }
        self.output.clear();
        Ok(sent?)
    }

    /// Says why the connection ends, if the client still listens.
    pub fn close(mut self, failure: Option<Failure>) {
        let said = failure.map_or(Ok(()), |failure| self.send(failure.response("FATAL")));
        if said.and_then(|()| self.flush()).is_ok()
            && let Some(tls) = &mut self.tls
        {
            tls.send_close_notify();
            let _ = tls.write_tls(&mut &self.peer.socket);
        }
    }
}

/// Appends what `write` does, after its length in bytes plus `extra`.
pub(super) fn with_length(
    output: &mut BytesMut,
    extra: usize,
    write: impl FnOnce(&mut BytesMut) -> Result<()>,
) -> Result<()> {
    let start = output.len();
    output.put_i32(0);
    write(output)?;
    let length = i32::try_from(output.len() - start - 4 + extra)
        .map_err(|_| Failure::new(failure::PAST_LIMIT, "a row has over 2 GiB"))?;
    output[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

pub(super) fn violation(problem: impl Into<String>) -> Failure {
    Failure::new(failure::PROTOCOL_VIOLATION, problem)
}
