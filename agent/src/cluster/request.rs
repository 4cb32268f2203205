//! Requests whose objects are plain JSON, which keeps the agent small.

use std::time::Duration;

use kube::core::Request;
use kube::{Client, Resource};
use sandbar_service::{RequestError, request_within};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::ApiError;

/// Short, since the loop does nothing else meanwhile.
const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub(super) fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

pub(super) async fn send<T: DeserializeOwned>(client: &Client, request: Built) -> Result<T, RequestError> {
    request_within(TIMEOUT, async { client.request(request.map_err(kube::Error::BuildRequest)?).await }).await
}

/// An answer that is no list must not pass for an empty one.
pub(super) fn items(list: &Value) -> Result<&Vec<Value>, ApiError> {
    list["items"].as_array().ok_or_else(|| ApiError::Unreachable("the API server's answer is no list".to_owned()))
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        match error.code() {
            Some(400 | 403 | 404 | 422) => Self::Refused(error.to_string()),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}
