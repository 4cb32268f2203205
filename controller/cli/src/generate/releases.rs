//! Where the makers publish releases, and the digests of those files.

use anyhow::{Result, anyhow, bail};
use sandbar_api::Source;
use sandbar_payload::Error;
use serde_json::Value;

use super::kata::{Shim, Version};

const GVISOR: &str = "https://storage.googleapis.com/gvisor/releases/release";
const KATA: &str = "https://github.com/kata-containers/kata-containers/releases/download";
const KATA_INDEX: &str = "https://api.github.com/repos/kata-containers/kata-containers/releases/tags";
const GVISOR_ARCHIVE: &[&str] = &["gvisor.tar.bz2"];
const GVISOR_PROGRAMS: &[&str] = &["runsc", "containerd-shim-runsc-v1"];
/// The month in which gVisor began to publish an archive.
const GVISOR_ARCHIVE_SINCE: &str = "202607";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Arch {
    #[value(alias = "x86_64")]
    Amd64,
    #[value(alias = "aarch64")]
    Arm64,
    S390x,
    Ppc64le,
}

impl Arch {
    /// As in `kubernetes.io/arch`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64le",
        }
    }

    /// As `uname -m` prints it.
    pub fn machine(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
            other => other.name(),
        }
    }
}

/// The network.
pub trait Downloads {
    fn text(&self, url: &str) -> Result<String, Error>;
    fn digest(&self, url: &str) -> Result<String, Error>;
}

/// Finds a release's sources.
pub struct Release<'a> {
    downloads: &'a dyn Downloads,
    mirror: Option<&'a str>,
    arches: &'a [Arch],
}

impl<'a> Release<'a> {
    pub fn new(downloads: &'a dyn Downloads, mirror: Option<&'a str>, arches: &'a [Arch]) -> Result<Self> {
        if let Some(mirror) = mirror {
            let Some(rest) = ["https://", "http://", "file://"].iter().find_map(|scheme| mirror.strip_prefix(scheme))
            else {
                bail!("start --mirror with https://, http:// or file:///");
            };
            if rest.split('/').next().is_some_and(|host| host.contains('@')) || rest.contains(['?', '#', ' ']) {
                bail!("give --mirror with no password, query or space: it goes into an object that every node reads");
            }
        }
        Ok(Self { downloads, mirror: mirror.map(|mirror| mirror.trim_end_matches('/')), arches })
    }

    pub fn gvisor(&self, version: &str) -> Result<Vec<Source>> {
        if let Some(arch) = self.arches.iter().find(|arch| !matches!(arch, Arch::Amd64 | Arch::Arm64)) {
            bail!("gVisor is built for amd64 and arm64, not for {}", arch.name());
        }
        let sources = self.arches.iter().map(|arch| self.gvisor_for(version, *arch));
        Ok(sources.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The date says which layout to expect. Published checksums come first, since they spare the download.
    fn gvisor_for(&self, version: &str, arch: Arch) -> Result<Vec<Source>> {
        let directory = format!("{}/{version}/{}", self.mirror.unwrap_or(GVISOR), arch.machine());
        let mut layouts = [GVISOR_ARCHIVE, GVISOR_PROGRAMS];
        if version < GVISOR_ARCHIVE_SINCE {
            layouts.reverse();
        }
        for (published, files) in [true, false].into_iter().flat_map(|published| layouts.map(|it| (published, it))) {
            let source = |file: &&str| {
                let url = format!("{directory}/{file}");
                let digest = if published { self.published_sha512(&url)? } else { self.downloads.digest(&url)? };
                let file = GVISOR_PROGRAMS.contains(file).then(|| (*file).to_owned());
                Ok(Source { file, ..source(url, digest, arch) })
            };
            match files.iter().map(source).collect::<Result<Vec<_>>>() {
                Err(error) if error.downcast_ref().is_some_and(is_absent) => {}
                outcome => return outcome,
            }
        }
        bail!(
            "{directory}/ has neither gvisor.tar.bz2, nor runsc with its shim; check --version, or name the \
             architectures that are there with --arch"
        )
    }

    fn published_sha512(&self, url: &str) -> Result<String> {
        let text = self.downloads.text(&format!("{url}.sha512"))?;
        let hex = text.split_whitespace().next().filter(|hex| is_hex(hex, 128));
        let hex = hex.ok_or_else(|| anyhow!("{url}.sha512 is not what sha512sum prints; check the server"))?;
        Ok(format!("sha512:{}", hex.to_ascii_lowercase()))
    }

    /// Kata publishes no checksum file, but GitHub lists the digests of recent uploads.
    pub fn kata(&self, version: &Version, shims: &[Shim]) -> Result<Vec<Source>> {
        let index = self.mirror.is_none().then(|| self.downloads.text(&format!("{KATA_INDEX}/{}", version.text)).ok());
        let index: Value = index.flatten().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let listed = |file: &str| {
            let digest = index["assets"].as_array()?.iter().find(|asset| asset["name"] == file)?["digest"].as_str()?;
            is_hex(digest.strip_prefix("sha256:")?, 64).then(|| digest.to_owned())
        };
        let mut sources = Vec::new();
        for &arch in self.arches {
            for file in version.archives(shims, arch) {
                let url = format!("{}/{}/{file}", self.mirror.unwrap_or(KATA), version.text);
                let digest = match listed(&file).map_or_else(|| self.downloads.digest(&url), Ok) {
                    Err(error) if is_absent(&error) => bail!("there is no {url}; check --version and --arch"),
                    digest => digest?,
                };
                sources.push(source(url, digest, arch));
            }
        }
        Ok(sources)
    }
}

/// `20260928` or `20260928.0`, also when written as the tag.
pub fn gvisor_version(typed: &str) -> Result<&str> {
    let version = typed.trim().trim_start_matches("release-");
    let (date, point) = version.split_once('.').unwrap_or((version, "0"));
    if date.len() == 8 && !point.is_empty() && date.bytes().chain(point.bytes()).all(|byte| byte.is_ascii_digit()) {
        return Ok(version);
    }
    bail!("\"{typed}\" is no gVisor release; give its date, such as 20260928.0 (a digest cannot follow \"latest\")")
}

fn source(url: String, digest: String, arch: Arch) -> Source {
    Source { url: Some(url), digest: Some(digest), arch: Some(arch.name().to_owned()), ..Source::default() }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Any other failure would only repeat itself for the next file name.
fn is_absent(error: &Error) -> bool {
    ["answered 404", "answered 410", "No such file"].iter().any(|sign| error.message.contains(sign))
}

#[cfg(test)]
pub mod tests {
    use std::cell::RefCell;

    use serde_json::json;

    use super::*;

    /// Serves the files whose addresses end in one of `endings`.
    #[derive(Default)]
    pub struct Shelf {
        endings: Vec<&'static str>,
        downloaded: RefCell<Vec<String>>,
    }

    impl Shelf {
        pub fn with_everything() -> Self {
            Self::with(&[""])
        }

        fn with(endings: &[&'static str]) -> Self {
            Self { endings: endings.to_vec(), ..Self::default() }
        }

        fn serve(&self, url: &str, content: String) -> Result<String, Error> {
            let missing = Error {
                kind: sandbar_payload::ErrorKind::Download,
                message: "the server answered 404 Not Found".to_owned(),
            };
            self.endings.iter().any(|ending| url.ends_with(ending)).then_some(content).ok_or(missing)
        }
    }

    impl Downloads for Shelf {
        fn text(&self, url: &str) -> Result<String, Error> {
            let listed = json!({"name": "kata-static-4.1.0-amd64.tar.zst", "digest": format!("sha256:{:064}", 1)});
            let index = json!({"assets": [listed, {"name": "kata-go-static-4.1.0-amd64.tar.zst", "digest": null}]});
            let text = if url.starts_with(KATA_INDEX) { index.to_string() } else { format!("{:0128}  file\r\n", 2) };
            self.serve(url, text)
        }

        fn digest(&self, url: &str) -> Result<String, Error> {
            let digest = self.serve(url, format!("sha256:{:064}", 3))?;
            self.downloaded.borrow_mut().push(url.to_owned());
            Ok(digest)
        }
    }

    fn gvisor(version: &str, shelf: &Shelf) -> Result<String> {
        let sources = Release::new(shelf, Some("https://m/"), &[Arch::Arm64])?.gvisor(version)?;
        let brief = |source: &Source| format!("{} {}", source.url.as_ref().unwrap(), &source.content_digest()[..6]);
        Ok(sources
            .iter()
            .map(brief)
            .collect::<Vec<_>>()
            .join(", ")
            .replace(&format!("https://m/{version}/aarch64/"), ""))
    }

    #[test]
    fn gvisors_layout_follows_the_date_and_then_the_server() {
        let programs = "runsc sha512, containerd-shim-runsc-v1 sha512";
        assert_eq!(gvisor("20260630.0", &Shelf::with_everything()).unwrap(), programs);
        assert_eq!(gvisor("20260706.0", &Shelf::with_everything()).unwrap(), "gvisor.tar.bz2 sha512");
        assert_eq!(gvisor("20260706.0", &Shelf::with(&["runsc.sha512", "v1.sha512"])).unwrap(), programs);
        assert_eq!(gvisor("20260706.0", &Shelf::with(&[".bz2"])).unwrap(), "gvisor.tar.bz2 sha256");
        assert!(gvisor("20260706.0", &Shelf::with(&["/runsc"])).unwrap_err().to_string().contains("has neither"));
    }

    #[test]
    fn kata_is_downloaded_only_where_no_digest_is_listed() {
        let (shelf, shims) = (Shelf::with_everything(), ["dragonball", "fc"].map(|name| Shim(name.to_owned())));
        Release::new(&shelf, None, &[Arch::Amd64]).unwrap().kata(&Version::parse("4.1.0").unwrap(), &shims).unwrap();
        assert_eq!(shelf.downloaded.take(), [format!("{KATA}/4.1.0/kata-go-static-4.1.0-amd64.tar.zst")]);
    }

    #[test]
    fn a_mirrors_password_is_refused_and_not_repeated() {
        let refusal = Release::new(&Shelf::default(), Some("https://me:hunter2@m"), &[]).err().unwrap().to_string();
        assert!(refusal.contains("no password") && !refusal.contains("hunter2"));
    }
}
