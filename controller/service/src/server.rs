//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::Health;

const CONNECTION_LIMIT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Metrics that are gathered only when they are asked for. Those at `/metrics` come before the registry's.
pub struct Page {
    path: &'static str,
    gather: Arc<Mutex<dyn FnMut() -> String + Send>>,
}

impl Page {
    /// `gather` may block. It serves one request at a time, since anyone can ask.
    pub fn new(path: &'static str, gather: impl FnMut() -> String + Send + 'static) -> Self {
        Self { path, gather: Arc::new(Mutex::new(gather)) }
    }
}

async fn gather(pages: &[Page], path: &str) -> Option<String> {
    let mut gather = Arc::clone(&pages.iter().find(|page| page.path == path)?.gather).lock_owned().await;
    #[expect(clippy::redundant_closure, reason = "the closure holds the lock")]
    tokio::task::spawn_blocking(move || gather()).await.ok()
}

pub(crate) async fn serve(
    address: SocketAddr,
    metrics: Registry,
    pages: Vec<Page>,
    health: Health,
) -> io::Result<SocketAddr> {
    let listener = listen(address).await?;
    let bound = listener.local_addr()?;
    let shared = Arc::new((metrics, pages, health));
    tokio::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely. Open connections end by themselves.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let shared = Arc::clone(&shared);
            let service = service_fn(move |request: Request<Incoming>| {
                let shared = Arc::clone(&shared);
                async move {
                    let ((metrics, pages, health), path) = (&*shared, request.uri().path());
                    Ok::<_, Infallible>(answer(path, gather(pages, path).await, metrics, health))
                }
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(tokio::time::timeout(CONNECTION_LIMIT, connection));
        }
    });
    Ok(bound)
}

/// "Any address" includes IPv6 where there is any, because the kubelet probes an IPv6-only pod there.
async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() == Ipv4Addr::UNSPECIFIED
        && std::fs::read("/proc/sys/net/ipv6/bindv6only").is_ok_and(|only| only.starts_with(b"0"))
        && let Ok(both) = TcpListener::bind((Ipv6Addr::UNSPECIFIED, address.port())).await
    {
        return Ok(both);
    }
    TcpListener::bind(address).await
}

fn answer(path: &str, page: Option<String>, metrics: &Registry, health: &Health) -> Response<String> {
    let verdict = |check: Result<(), String>| match check {
        Ok(()) => (StatusCode::OK, "text/plain", "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, "text/plain", why + "\n"),
    };
    let (status, content_type, body) = match (path, page) {
        ("/healthz", _) => verdict(health.alive()),
        ("/readyz", _) => verdict(health.ready()),
        ("/metrics", page) => {
            let mut text = page.unwrap_or_default();
            let status = encode(&mut text, metrics).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
            (status, OPEN_METRICS, text)
        }
        (_, Some(page)) => (StatusCode::OK, "text/plain; version=0.0.4", page),
        _ => (StatusCode::NOT_FOUND, "text/plain", "try /metrics, /healthz or /readyz\n".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;

    use super::*;

    #[test]
    fn each_path_has_its_answer() {
        let (mut metrics, health) = (Registry::default(), Health::default());
        metrics.register("things", "Things", Counter::<u64>::default());
        health.set_unready("no list yet");
        for (path, status, text) in [
            ("/healthz", 200, "ok"),
            ("/readyz", 503, "no list yet"),
            ("/metrics", 200, "things_total 0"),
            ("/", 404, ""),
        ] {
            let response = answer(path, None, &metrics, &health);
            assert!(response.status() == status && response.body().contains(text), "{path}: {response:?}");
        }
    }
}
