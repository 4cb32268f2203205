//! gVisor's releases, each at `BASE/VERSION/MACHINE/FILE`.

use anyhow::{Context, Result, bail};
use sandbar_api::Source;

use super::arch::Arch;
use super::server::{Server, is_hex, source};

pub const BASE: &str = "https://storage.googleapis.com/gvisor/releases/release";
/// What an idle sandbox takes of its pod's memory. `docs/performance.md` has the measurement.
pub const MEMORY_OVERHEAD: &str = "32Mi";
const INDEX: &str = "https://api.github.com/repos/google/gvisor/tags";
const PROGRAMS: &[&str] = &["runsc", "containerd-shim-runsc-v1"];
/// The files of a release, and the month from which they are published. The quickest to unpack come first.
const LAYOUTS: [(&[&str], &str); 3] =
    [(&["gvisor.tar.zstd"], "202609"), (&["gvisor.tar.bz2"], "202607"), (PROGRAMS, "")];
/// How many point releases of one date are looked for.
const POINTS: u32 = 4;

pub fn is_release_file(name: &str) -> bool {
    LAYOUTS.iter().any(|(files, _)| files.contains(&name))
}

/// A release whose files never change: `20260928.0` for that, its tag, its date, or `latest`.
pub fn pin(server: &Server, typed: &str, arch: Arch) -> Result<String> {
    let version = typed.trim().trim_start_matches("release-");
    let (date, point) = version.split_once('.').unwrap_or((version, "0"));
    let is_release =
        date.len() == 8 && !point.is_empty() && date.bytes().chain(point.bytes()).all(|it| it.is_ascii_digit());
    let mut candidates = match version {
        "latest" => server.listed(INDEX, r"\b(\d{8}\.\d+)\b")?,
        _ if !is_release => bail!("\"{typed}\" is no gVisor release; give one such as 20260928.0, or latest"),
        _ if version != date => return Ok(version.to_owned()),
        // Each point release overwrites the files under its bare date.
        _ => (0..POINTS).map(|point| format!("{date}.{point}")).collect(),
    };
    candidates.sort_by(|a, b| (&b[..8], b.len(), b).cmp(&(&a[..8], a.len(), a)));
    candidates.dedup();
    // A tag is made before its files are there.
    for candidate in candidates.iter().take(POINTS as usize) {
        if layout(server, candidate, arch, true)?.is_some() {
            return Ok(candidate.clone());
        }
    }
    match candidates.first().filter(|_| server.mirror.is_some()) {
        // A mirror may lack checksums, and its owner decides what its directories hold.
        Some(newest) => Ok(if is_release { version.to_owned() } else { newest.clone() }),
        None => bail!("{BASE}/ has no release for {typed} on {}; check --version", arch.name()),
    }
}

/// Published checksums come first, since they spare the download.
pub fn sources(server: &Server, version: &str, arch: Arch) -> Result<Vec<Source>> {
    if !matches!(arch, Arch::Amd64 | Arch::Arm64) {
        bail!("gVisor is built for amd64 and arm64, not for {}", arch.name());
    }
    for published in [true, false] {
        if let Some(sources) = layout(server, version, arch, published)? {
            return Ok(sources);
        }
    }
    bail!(
        "{}/ has neither a gvisor.tar, nor runsc with its shim; check --version, or name the architectures that are \
         there with --arch",
        directory(server, version, arch)
    )
}

fn directory(server: &Server, version: &str, arch: Arch) -> String {
    format!("{}/{version}/{}", server.mirror.unwrap_or(BASE), arch.machine())
}

/// The first layout whose files are all there, beginning with those that the date makes likely.
fn layout(server: &Server, version: &str, arch: Arch, published: bool) -> Result<Option<Vec<Source>>> {
    let mut layouts = LAYOUTS;
    layouts.sort_by_key(|(_, since)| version < *since);
    for (files, _) in layouts {
        let find = |file: &&str| {
            let url = format!("{}/{file}", directory(server, version, arch));
            let digest = if published { published_sha512(server, &url)? } else { server.downloads.digest(&url)? };
            let file = PROGRAMS.contains(file).then(|| (*file).to_owned());
            Ok(digest.map(|digest| Source { file, ..source(url, digest, arch) }))
        };
        if let Some(sources) = files.iter().map(find).collect::<Result<_>>()? {
            return Ok(Some(sources));
        }
    }
    Ok(None)
}

fn published_sha512(server: &Server, url: &str) -> Result<Option<String>> {
    let Some(text) = server.downloads.text(&format!("{url}.sha512"))? else { return Ok(None) };
    let hex = text.split_whitespace().next().filter(|hex| is_hex(hex, 128));
    let hex = hex.with_context(|| format!("{url}.sha512 is not what sha512sum prints; check the server"))?;
    Ok(Some(format!("sha512:{}", hex.to_ascii_lowercase())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::releases::server::tests::Shelf;

    fn files(version: &str, endings: &[&'static str]) -> Result<String> {
        let found = sources(&Server::new(&Shelf::with(endings), Some("https://m/"))?, version, Arch::Arm64)?;
        let brief = |source: &Source| format!("{} {}", source.url.as_ref().unwrap(), &source.content_digest()[..6]);
        let all = found.iter().map(brief).collect::<Vec<_>>().join(", ");
        Ok(all.replace(&format!("https://m/{version}/aarch64/"), ""))
    }

    #[test]
    fn the_layout_follows_the_date_and_then_the_server() {
        let programs = "runsc sha512, containerd-shim-runsc-v1 sha512";
        assert_eq!(files("20260630.0", &[""]).unwrap(), programs);
        assert_eq!(files("20260706.0", &[""]).unwrap(), "gvisor.tar.bz2 sha512");
        assert_eq!(files("20260928.0", &[""]).unwrap(), "gvisor.tar.zstd sha512");
        assert_eq!(files("20260907.0", &[".bz2.sha512"]).unwrap(), "gvisor.tar.bz2 sha512");
        assert_eq!(files("20260706.0", &["runsc.sha512", "v1.sha512"]).unwrap(), programs);
        assert_eq!(files("20260706.0", &[".bz2"]).unwrap(), "gvisor.tar.bz2 sha256");
        assert!(files("20260706.0", &["/runsc"]).unwrap_err().to_string().contains("has neither"));
    }

    #[test]
    fn a_date_and_latest_become_the_newest_point_release_that_has_its_files() {
        let shelf = Shelf::with(&[
            "/tags",
            "20260921.0/x86_64/gvisor.tar.bz2.sha512",
            "20260921.1/x86_64/gvisor.tar.bz2.sha512",
            "20260928.9/x86_64/gvisor.tar.zstd.sha512",
            "20260928.10/x86_64/gvisor.tar.zstd.sha512",
        ]);
        let pinned = |typed| pin(&Server::new(&shelf, None).unwrap(), typed, Arch::Amd64).ok();
        assert_eq!(pinned("20260921").unwrap(), "20260921.1");
        assert_eq!(pinned("release-20260921.0").unwrap(), "20260921.0");
        assert_eq!(pinned("latest").unwrap(), "20260928.10");
        assert_eq!(
            ["20200101", "2026", "20260921.", "20260921.0/..", "éééé"].map(pinned),
            [None, None, None, None, None]
        );
        assert!(shelf.downloaded.take().is_empty());
    }
}
