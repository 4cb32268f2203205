//! The node's files and programs.

use std::io;
use std::path::{Path, PathBuf};

use sandbar_fetch::{EnterNetwork, Error, Result, Tls, quoted};

pub trait Host {
    /// `None` if there is no such file.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// A directory's entries in order. `None` if there is no such directory.
    fn names(&self, dir: &Path) -> Option<Vec<String>>;

    /// Runs it as the kubelet would, and gives its output if it succeeds. An error must not quote that output.
    fn run(&self, program: &Program) -> io::Result<String>;

    /// Leads into the node's own network, unless the caller is there.
    fn network(&self) -> Option<EnterNetwork>;
}

pub struct Program<'a> {
    pub path: &'a Path,
    pub arguments: &'a [String],
    /// Added to the kubelet's.
    pub environment: Vec<(String, String)>,
    pub input: &'a str,
}

pub fn first(host: &dyn Host, paths: impl IntoIterator<Item = PathBuf>) -> Option<(PathBuf, Vec<u8>)> {
    paths.into_iter().find_map(|path| host.read(&path).ok()?.map(|content| (path, content)))
}

pub fn text(host: &dyn Host, path: &Path) -> Result<Option<String>> {
    let content = host.read(path).map_err(|error| unusable(path, &format!("is not usable ({error})")))?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()))
}

/// A file that a setting names.
pub fn certificate(host: &dyn Host, path: PathBuf) -> Result<(PathBuf, Vec<u8>)> {
    let pem = text(host, &path)?.ok_or_else(|| unusable(&path, "is missing"))?;
    Ok((path, pem.into_bytes()))
}

/// Reads a directory in Docker's layout: authorities in `*.crt`, and a client's `*.cert` and `*.key`.
pub fn certificates_in(host: &dyn Host, dir: &Path) -> Result<Tls> {
    let paths: Vec<_> = host.names(dir).unwrap_or_default().iter().map(|name| dir.join(name)).collect();
    let with = |suffix: &'static str| paths.iter().filter(move |it| it.extension().is_some_and(|end| end == suffix));
    let identity = with("cert").take(1).flat_map(|path| [path.clone(), path.with_extension("key")]);
    Ok(Tls {
        authorities: with("crt").map(|path| certificate(host, path.clone())).collect::<Result<_>>()?,
        identity: identity.map(|path| certificate(host, path)).collect::<Result<_>>()?,
        skip_verify: false,
    })
}

pub fn unusable(path: &Path, cause: &str) -> Error {
    Error::download(format!("the node's file {} {cause}; correct the node's registry settings", quoted(path)))
}
