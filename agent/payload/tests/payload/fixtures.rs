//! Archives to stage, and a place to stage them.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use sandbar_fetch::oci::Pulls;
use sandbar_payload::{
    Direct, Error, ErrorKind, Integrity, Limits, Network, Progress, Request, Reserve, Shape, Source, stage,
};
use tar::EntryType;
use tempfile::TempDir;

/// A type, a name, and the content or the link's target.
pub type Item<'a> = (EntryType, &'a str, &'a str);

pub fn file<'a>(name: &'a str, content: &'a str) -> Item<'a> {
    (EntryType::Regular, name, content)
}

pub fn dir(name: &str) -> Item<'_> {
    (EntryType::Directory, name, "")
}

pub fn link<'a>(name: &'a str, target: &'a str) -> Item<'a> {
    (EntryType::Symlink, name, target)
}

pub fn hard_link<'a>(name: &'a str, target: &'a str) -> Item<'a> {
    (EntryType::Link, name, target)
}

/// Names go in unchecked, which the tar crate's own setters would not allow.
pub fn tar(items: &[Item]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, text) in items {
        let is_link = kind.is_symlink() || kind.is_hard_link();
        let content = if is_link { "" } else { text };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if is_link {
            header.as_old_mut().linkname[..text.len()].copy_from_slice(text.as_bytes());
        }
        header.set_entry_type(kind);
        header.set_mode(if text.starts_with("#!") { 0o6700 } else { 0o600 });
        header.set_uid(1234);
        header.set_mtime(1_700_000_000);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    liblzma::encode_all(bytes, 0).unwrap()
}

pub fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

type Compressor = fn(&[u8]) -> Vec<u8>;
pub const COMPRESSORS: [Compressor; 4] = [gzip, zstd, xz, bzip2];

fn digest(name: &str, algorithm: &'static ring::digest::Algorithm, bytes: &[u8]) -> String {
    format!("{name}:{}", hex::encode(ring::digest::digest(algorithm, bytes)))
}

pub fn sha256(bytes: &[u8]) -> String {
    digest("sha256", &ring::digest::SHA256, bytes)
}

pub fn sha512(bytes: &[u8]) -> String {
    digest("sha512", &ring::digest::SHA512, bytes)
}

pub fn url_source(url: &str, content: &[u8]) -> Source {
    Source::Url { url: url.to_owned(), digest: sha256(content), file: None, signature: None }
}

/// A temporary directory that stands for the host's root.
pub struct Host {
    pub root: TempDir,
    pub shape: Shape,
    pub limits: Limits,
    pub network: Network,
    pub cancelled: Box<dyn Fn() -> bool + Sync>,
    pub progress: RefCell<Vec<Progress>>,
}

impl Host {
    pub fn new(shape: Shape) -> Self {
        let limits = Limits { reserve: Reserve::NONE, ..Limits::default() };
        // Each staging syncs its filesystem, which on a busy disk would take most of the tests' time.
        let root = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        Self {
            root,
            shape,
            limits,
            network: Network::default(),
            cancelled: Box::new(|| false),
            progress: RefCell::default(),
        }
    }

    pub fn dir(&self) -> PathBuf {
        self.root.path().join("staging")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join("files").join(name)
    }

    pub fn put(&self, name: &str, content: &[u8]) -> Source {
        fs::write(self.root.path().join(name), content).unwrap();
        url_source(&format!("file:///{name}"), content)
    }

    pub fn stage(&self, sources: &[Source]) -> Result<(), Error> {
        self.stage_in(self.root.path(), sources, &Direct)
    }

    pub fn downloads(&self) -> PathBuf {
        self.root.path().join("downloads")
    }

    pub fn stage_in(&self, place: &Path, sources: &[Source], pulls: &dyn Pulls) -> Result<(), Error> {
        let (dir, downloads) = (place.join("staging"), place.join("downloads"));
        if dir.exists() {
            fs::remove_dir_all(&dir).unwrap();
        }
        fs::create_dir(&dir).unwrap();
        let request = Request {
            sources,
            shape: self.shape,
            choose: &|_| sandbar_payload::Choice::Keep,
            arch: "amd64",
            limits: self.limits,
            network: &self.network,
            pulls,
            downloads: &downloads,
            progress: &|progress| self.progress.borrow_mut().push(progress),
            open_file: &|path| File::open(self.root.path().join(path.strip_prefix("/").unwrap())),
            cancelled: &self.cancelled,
        };
        stage(&request, &dir).inspect_err(|_| assert_eq!(names(&dir), [""; 0]))?;
        assert!(!downloads.exists());
        assert_eq!(names(&dir), ["files", "manifest"]);
        assert_eq!(sandbar_payload::check(&dir, usize::MAX).unwrap(), Integrity::Intact);
        Ok(())
    }

    pub fn unpack(&self, archive: &[u8]) -> Result<(), Error> {
        self.stage(&[self.put("payload", archive)])
    }

    pub fn listing(&self) -> Vec<String> {
        listing(&self.path(""))
    }
}

pub fn names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// Every file as `path=content` and every link as `path->target`.
pub fn listing(directory: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for name in names(directory) {
        let path = directory.join(&name);
        if let Ok(target) = fs::read_link(&path) {
            lines.push(format!("{name}->{}", target.display()));
        } else if path.is_dir() {
            lines.extend(listing(&path).iter().map(|line| format!("{name}/{line}")));
        } else {
            lines.push(format!("{name}={}", String::from_utf8_lossy(&fs::read(path).unwrap())));
        }
    }
    lines
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, text: &str) -> String {
    let error = result.unwrap_err();
    assert!(error.kind == kind && error.message.contains(text), "wanted {kind:?} with {text:?}, got {error:?}");
    error.message
}
