//! The CRI's image service. Only the fields that are used are declared.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use prost::Message;

use super::CriError;
use super::cri::{Client, Empty};
use crate::model::RUNTIME_HANDLER_ANNOTATION;

#[derive(Message)]
struct ListImagesResponse {
    #[prost(message, repeated, tag = 1)]
    images: Vec<Image>,
}

#[derive(Message)]
struct Image {
    #[prost(string, repeated, tag = 2)]
    repo_tags: Vec<String>,
    #[prost(string, repeated, tag = 3)]
    repo_digests: Vec<String>,
    #[prost(bool, tag = 8)]
    pinned: bool,
}

#[derive(Message)]
struct PullImageRequest {
    #[prost(message, optional, tag = 1)]
    image: Option<ImageSpec>,
    #[prost(message, optional, tag = 3)]
    sandbox_config: Option<PodSandboxConfig>,
}

#[derive(Message)]
struct ImageSpec {
    #[prost(string, tag = 1)]
    image: String,
}

#[derive(Message)]
struct PodSandboxConfig {
    #[prost(map = "string, string", tag = 7)]
    annotations: HashMap<String, String>,
}

pub(super) async fn pull_pinned(socket: &Path, handler: &str) -> Result<(), CriError> {
    let mut client = Client::with_timeout(socket, Duration::from_mins(2)).await?;
    let list: ListImagesResponse = client.call("/runtime.v1.ImageService/ListImages", Empty {}).await?;
    let pinned = list.images.into_iter().filter(|image| image.pinned);
    let mut result = Ok(());
    for image in pinned.filter_map(|it| it.repo_tags.into_iter().chain(it.repo_digests).next()) {
        let annotations = [(RUNTIME_HANDLER_ANNOTATION.to_owned(), handler.to_owned())].into();
        let request = PullImageRequest {
            image: Some(ImageSpec { image }),
            sandbox_config: Some(PodSandboxConfig { annotations }),
        };
        result = result.and(client.call("/runtime.v1.ImageService/PullImage", request).await.map(|Empty {}| ()));
    }
    Ok(result?)
}
