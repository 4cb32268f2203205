//! Files whose digest is not known yet.

use ring::digest::{Context, SHA256};

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::net::{Client, Download, Network, Trust, file_path, redacted, within_limit};
use crate::{LARGEST_DOWNLOAD, content};

/// Streams `url` and returns its digest as `sha256:…`. A web page is refused, since nobody means to pin one.
pub fn digest_of(url: &str, network: &Network) -> Result<String> {
    let client = Client::new(network);
    let hash = || {
        let mut download = open(&client, url)?;
        let (mut hasher, mut head) = (Context::new(&SHA256), Vec::new());
        within_limit(download.total().unwrap_or(0), LARGEST_DOWNLOAD)?;
        while let Some(chunk) = download.chunk()? {
            within_limit(download.offset(), LARGEST_DOWNLOAD)?;
            content::extend_head(&mut head, &chunk);
            hasher.update(&chunk);
        }
        content::refuse_stand_in(&head).map_err(Error::download)?;
        Ok(Digest::of(hasher).to_string())
    };
    hash().map_err(|error: Error| error.within(redacted(url)))
}

/// Fetches a text of at most 1 MiB.
pub fn fetch_text(url: &str, network: &Network) -> Result<String> {
    open(&Client::new(network), url)
        .and_then(|download| download.into_bytes(1 << 20))
        .and_then(|bytes| String::from_utf8(bytes).map_err(|_| Error::download("it is not text; check the URL")))
        .map(|text| text.trim_start_matches('\u{feff}').to_owned())
        .map_err(|error| error.within(redacted(url)))
}

fn open<'a>(client: &'a Client, url: &str) -> Result<Download<'a>> {
    match file_path(url)? {
        Some(path) => Download::of_file(std::fs::File::open(path)),
        None => client.download_trusting(url, 0, Trust::Transport),
    }
}
