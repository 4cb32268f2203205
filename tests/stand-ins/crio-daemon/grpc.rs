//! Unary gRPC calls, with messages as bytes, so that what the stand-in does not know passes unchanged.

use anyhow::{Context, Result};
use h2::RecvStream;
use h2::client::SendRequest;
use http::{HeaderMap, Request, Response};
use prost::bytes::Bytes;
use tokio::net::UnixStream;
use tonic::Status;

/// A flag for compression, and the length.
const PREFIX: usize = 5;

pub type Answer = Result<Vec<u8>, Status>;

pub struct Client(SendRequest<Bytes>);

impl Client {
    pub async fn connect(socket: &str) -> Result<Self> {
        let (sender, connection) = h2::client::handshake(UnixStream::connect(socket).await?).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn call(&self, method: &str, message: &[u8]) -> Answer {
        let call = async {
            let request = Request::post(format!("http://localhost{method}")).header("content-type", "application/grpc");
            let request = request.header("te", "trailers").body(())?;
            let (response, mut sender) = self.0.clone().ready().await?.send_request(request, false)?;
            sender.send_data(framed(message)?, true)?;
            let (head, mut body) = response.await?.into_parts();
            let message = read(&mut body).await?;
            let status = Status::from_header_map(&body.trailers().await?.unwrap_or(head.headers));
            anyhow::Ok((message, status.context("no status")?))
        };
        let (message, status) = call.await.map_err(|error| Status::unavailable(error.to_string()))?;
        if status.code() == tonic::Code::Ok { Ok(message) } else { Err(status) }
    }
}

/// `answer` gets the method's path and the request.
pub async fn serve<F>(stream: UnixStream, answer: impl Fn(String, Vec<u8>) -> F + Clone + Send + 'static) -> Result<()>
where
    F: Future<Output = Answer> + Send,
{
    let mut connection = h2::server::handshake(stream).await?;
    while let Some((request, mut responder)) = connection.accept().await.transpose()? {
        let answer = answer.clone();
        tokio::spawn(async move {
            let (head, mut body) = request.into_parts();
            let request = read(&mut body).await?;
            let answer = tokio::select! {
                answer = answer(head.uri.path().to_owned(), request) => answer,
                _ = std::future::poll_fn(|context| responder.poll_reset(context)) => return Ok(()),
            };
            let response = Response::builder().header("content-type", "application/grpc").body(())?;
            let (mut sender, mut trailers) = (responder.send_response(response, false)?, HeaderMap::new());
            if let Ok(message) = &answer {
                sender.send_data(framed(message)?, false)?;
            }
            answer.err().unwrap_or_else(|| Status::ok("")).add_header(&mut trailers)?;
            anyhow::Ok(sender.send_trailers(trailers)?)
        });
    }
    Ok(())
}

fn framed(message: &[u8]) -> Result<Bytes> {
    Ok([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), message].concat().into())
}

async fn read(body: &mut RecvStream) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        bytes.extend(chunk);
    }
    Ok(bytes.split_off(PREFIX.min(bytes.len())))
}
