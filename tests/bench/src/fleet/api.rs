//! The administrator's writes, many at a time.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use kube::Client;
use sandbar_tests::{Cluster, Value};

/// As many as the controller sends.
const AT_ONCE: usize = 32;

pub async fn send(client: &Client, method: Method, path: &str, body: &Value) -> Result<String> {
    let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(path).header(http::header::CONTENT_TYPE, content_type);
    client.request_text(request.body(body.to_string().into_bytes())?).await.with_context(|| format!("writing {path}"))
}

/// Does `work` for each number below `count`.
pub fn for_each<T>(cluster: &Cluster, count: u32, work: impl AsyncFn(u32) -> Result<T>) -> Result<Vec<T>> {
    cluster.block_on(stream::iter(0..count).map(|index| work(index)).buffer_unordered(AT_ONCE).try_collect())
}
