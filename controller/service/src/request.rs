//! kube has no read timeout, so every request goes through here.

use std::error::Error;
use std::time::Duration;

/// How long a request may take.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// A request that failed, or whose outcome is unknown.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("{}", describe(.0))]
    Failed(Box<kube::Error>),
}

impl RequestError {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Failed(error) => code(error),
            Self::TimedOut(_) => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// The object changed since it was read, or exists already.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }
}

pub async fn request<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, RequestError> {
    request_within(REQUEST_TIMEOUT, call).await
}

pub async fn request_within<T>(
    limit: Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, RequestError> {
    match tokio::time::timeout(limit, call).await {
        Ok(result) => result.map_err(|error| RequestError::Failed(Box::new(error))),
        Err(_) => Err(RequestError::TimedOut(limit)),
    }
}

fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// The server's own sentence, or the deepest cause, such as "Connection refused".
pub(crate) fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("{} (HTTP {})", status.message, status.code);
    }
    let mut cause: &dyn Error = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    format!("no usable answer from the API server: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_hangs_ends() {
        let error = request_within::<()>(Duration::from_millis(1), std::future::pending()).await.unwrap_err();
        assert!(matches!(error, RequestError::TimedOut(_)) && error.code().is_none());
    }
}
