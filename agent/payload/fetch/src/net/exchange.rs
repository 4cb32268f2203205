//! One request and its answer, on a thread of their own: the caller can give up at any moment, and need not wait for
//! TLS to decrypt.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Request;
use ureq::http::response::Parts;

use crate::CHUNK;
use crate::error::{Error, Result};

const LOOK_UP_EVERY: Duration = Duration::from_millis(100);

/// Moves the calling thread into another network namespace.
pub type EnterNetwork = Arc<dyn Fn() -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub enum Body {
    None,
    Bytes(Vec<u8>),
    File(PathBuf),
}

pub enum Event {
    Head(Parts),
    Data(Vec<u8>),
    End,
    Failed(ureq::Error),
}

pub struct Exchange {
    agent: Agent,
    events: Receiver<Event>,
}

impl Exchange {
    pub fn start(agent: Agent, request: Request<Body>, enter: Option<EnterNetwork>) -> Result<Self> {
        let (sender, events) = sync_channel(8);
        let own = agent.clone();
        let work = move || {
            let entered = enter.map_or(Ok(()), |enter| enter()).map_err(ureq::Error::from);
            let last = entered.and_then(|()| run(&own, request, &sender)).map_or_else(Event::Failed, |()| Event::End);
            let _ = sender.send(last);
        };
        thread::Builder::new().name("download".into()).spawn(work).map_err(Error::no_thread)?;
        Ok(Self { agent, events })
    }

    pub fn next(&self, cancelled: &dyn Fn() -> bool) -> Result<Event> {
        loop {
            Error::unless_cancelled(cancelled)?;
            match self.events.recv_timeout(LOOK_UP_EVERY) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.unwrap_or(Event::End)),
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.agent.clone().shutdown();
    }
}

fn run(agent: &Agent, request: Request<Body>, events: &SyncSender<Event>) -> std::result::Result<(), ureq::Error> {
    let (head, body) = request.into_parts();
    let response = match body {
        Body::None => agent.run(Request::from_parts(head, ())),
        Body::Bytes(bytes) => agent.run(Request::from_parts(head, bytes)),
        Body::File(path) => agent.run(Request::from_parts(head, File::open(path)?)),
    };
    let (head, body) = response?.into_parts();
    let (mut body, mut buffer, mut event) = (body.into_reader(), vec![0; CHUNK], Event::Head(head));
    while events.send(event).is_ok() {
        event = match body.read(&mut buffer)? {
            0 => break,
            count => Event::Data(buffer[..count].to_vec()),
        };
    }
    Ok(())
}
