//! The administrator's writes, many at a time.

use std::ops::Range;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use kube::Client;
use sandbar_tests::{Cluster, Value};

/// Enough to keep the API server busy.
const AT_ONCE: usize = 32;

pub async fn send(client: &Client, method: Method, path: &str, body: &Value) -> Result<String> {
    let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(path).header(http::header::CONTENT_TYPE, content_type);
    client.request_text(request.body(body.to_string().into_bytes())?).await.with_context(|| format!("writing {path}"))
}

pub fn for_each<T>(cluster: &Cluster, numbers: Range<u32>, work: impl AsyncFn(u32) -> Result<T>) -> Result<Vec<T>> {
    cluster.block_on(stream::iter(numbers).map(|index| work(index)).buffer_unordered(AT_ONCE).try_collect())
}
