//! From sources to a finished directory.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::blob::{Stream, Verifier};
use crate::decode::{self, Content, Kind};
use crate::digest::Digest;
use crate::disk::Disk;
use crate::error::{Error, Result, quoted};
use crate::net::{self, Client, Trust};
use crate::oci::Image;
use crate::tree::{self, Attributes, Tree};
use crate::unpack::{self, Origin};
use crate::{Request, Shape, Source, manifest, paths};

/// Fills the empty, private directory `dir` with `files/` and `manifest`, both synced to disk.
///
/// After an error `dir` holds a part of the files, and the caller removes it.
pub fn stage(request: &Request, dir: &Path) -> Result<()> {
    if request.sources.is_empty() {
        return Err(Error::invalid("there is no source for this node; add one for its architecture and OS version"));
    }
    let all_sources = |error: Error| error.within(request.sources.iter().map(name).collect::<Vec<_>>().join(", "));
    let files = dir.join(manifest::FILES);
    // Packages keep their directories until the last layer, because whiteouts name them by path.
    let root = if request.shape == Shape::Rpms { dir.join("layers") } else { files.clone() };
    let disk = Disk::open(dir, request.limits.reserve_bytes).map_err(all_sources)?;
    let mut tree = Tree::create(root.clone(), request, &disk).map_err(all_sources)?;
    let verifier = Verifier::new(request, &disk, dir);
    for source in request.sources {
        match source {
            Source::Url { url, digest, file } => add_url(&mut tree, request, &verifier, url, digest, file.as_deref()),
            Source::Image { reference } => add_image(&mut tree, request, &verifier, reference),
        }
        .and_then(|()| tree.refuse_escaping_links(request.shape == Shape::Sysext))
        .map_err(|error| error.within(name(source)))?;
    }
    if request.shape == Shape::Rpms {
        gather_rpms(&root, &files).map_err(all_sources)?;
    }
    finish(request, &disk, dir).map_err(all_sources)
}

fn finish(request: &Request, disk: &Disk, dir: &Path) -> Result<()> {
    if manifest::write(dir)? == 0 {
        let wanted = if request.shape == Shape::Rpms { "*.rpm files" } else { "files" };
        return Err(Error::invalid(format!("it holds no {wanted}; check that it is the right source")));
    }
    disk.sync()
}

fn name(source: &Source) -> String {
    match source {
        Source::Url { url, .. } => net::redacted(url),
        Source::Image { reference } => Image::redacted(reference),
    }
}

fn add_url(
    tree: &mut Tree,
    request: &Request,
    verifier: &Verifier,
    url: &str,
    digest: &str,
    file: Option<&str>,
) -> Result<()> {
    let digest = Digest::parse(digest)?;
    let mut add = |blob: &File| add_content(tree, request, decode::open(blob, request.limits.window_bytes)?, url, file);
    if let Some(path) = net::file_path(url)? {
        return verifier.with_host_file(&path, &digest, add);
    }
    let stream = Client::new(request.network, request.limits.stall)?.download(url, Trust::Digest)?;
    add(&verifier.save(stream, &digest)?)
}

fn add_content(tree: &mut Tree, request: &Request, mut content: Content, url: &str, file: Option<&str>) -> Result<()> {
    let name = || paths::clean(&file.map_or_else(|| name_in_url(url, content.compressed), PathBuf::from));
    let (path, executable) = match (request.shape, content.kind) {
        (Shape::Tree, _) if file.is_some() => (name()?, true),
        (_, Kind::Tar) => return unpack::extract(tree, request, &mut content.reader, Origin::Tar),
        (Shape::Tree, Kind::Executable) => (name()?, true),
        (Shape::Tree, _) => {
            return Err(Error::invalid(
                "it is neither an executable nor a tar with files in it (plain, gzip, zstd, xz or bzip2); check the \
                 URL, or set file to store it as it is",
            ));
        }
        (Shape::Sysext, _) if request.sources.len() == 1 => (PathBuf::from("image.raw"), false),
        (Shape::Sysext, _) if file.is_some() => (name()?, true),
        (Shape::Sysext, _) => {
            return Err(Error::invalid("it is not a tar, and a disk image cannot be layered; make it the only source"));
        }
        (Shape::Rpms, _) if unpack::is_rpm(&name()?) => (name()?, false),
        (Shape::Rpms, Kind::Rpm) => (paths::clean(&name()?.with_added_extension("rpm"))?, false),
        (Shape::Rpms, _) => return Err(Error::invalid("it is neither an RPM nor a tar of them; check the URL")),
    };
    tree.count_entry()?;
    match tree.add_file(&path, Attributes { executable, mtime: 0 }, &mut content.reader)? {
        0 => Err(Error::invalid("it is empty; check the URL")),
        _ => Ok(()),
    }
}

/// False if `dir` holds a program that came alone, under a name that `sources` would not give it. A payload is named
/// after its content, so nothing else shows that a corrected URL would rename such a program.
pub fn is_named_for(dir: &Path, sources: &[Source]) -> bool {
    let gives = |name: &Path| {
        sources.iter().any(|source| match source {
            Source::Url { file: Some(file), .. } => paths::clean(file.as_ref()).is_ok_and(|file| file == name),
            Source::Url { url, .. } => name == name_in_url(url, false) || name == name_in_url(url, true),
            Source::Image { .. } => false,
        })
    };
    let came_alone = |stat: fs::Metadata| stat.is_file() && stat.mode() & 0o111 != 0 && stat.mtime() == 0;
    let mut entries = fs::read_dir(dir.join(manifest::FILES)).into_iter().flatten().flatten();
    entries.all(|entry| gives(entry.file_name().as_ref()) || !entry.metadata().is_ok_and(came_alone))
}

fn name_in_url(url: &str, compressed: bool) -> PathBuf {
    let name = net::last_segment(url);
    let has_suffix = name.extension().is_some_and(|suffix| ["gz", "zst", "xz", "bz2"].iter().any(|s| suffix == *s));
    if compressed && has_suffix { name.with_extension("") } else { name }
}

fn add_image(tree: &mut Tree, request: &Request, verifier: &Verifier, reference: &str) -> Result<()> {
    let mut image = Image::new(reference, request)?;
    for (index, layer) in image.layers()?.iter().enumerate() {
        let mut add = || {
            let blob = verifier.save(image.open(layer)?, layer)?;
            let window = request.limits.window_bytes;
            if index > 0 {
                unpack::apply_whiteouts(tree, request, &mut open_layer(&blob, window)?.reader)?;
            }
            unpack::extract(tree, request, &mut open_layer(&blob, window)?.reader, Origin::Layer)
        };
        add().map_err(|error| error.within(format_args!("layer {}", index + 1)))?;
    }
    Ok(())
}

fn open_layer(blob: &File, window: u64) -> Result<Content<'_>> {
    Some(decode::open(blob, window)?)
        .filter(|content| matches!(content.kind, Kind::Tar | Kind::Blank))
        .ok_or_else(|| Error::invalid("it is not a tar; use a container image that is not encrypted"))
}

fn gather_rpms(layers: &Path, files: &Path) -> Result<()> {
    tree::create_dir(files)?;
    paths::walk(layers, &mut |_, entry| {
        let stat = entry.metadata().map_err(Error::host)?;
        if !stat.is_file() {
            return Ok(());
        }
        let name = PathBuf::from(entry.file_name());
        match paths::lookup(&files.join(&name))? {
            None => fs::hard_link(entry.path(), files.join(name)).map_err(Error::host),
            Some(_) if digest_of_file(&entry.path())? == digest_of_file(&files.join(&name))? => Ok(()),
            Some(_) => Err(Error::invalid(format!("two different packages are named {}; keep one", quoted(&name)))),
        }
    })?;
    fs::remove_dir_all(layers).map_err(Error::host)
}

fn digest_of_file(path: &Path) -> Result<Digest> {
    Stream::of_file(&File::open(path).map_err(Error::host)?)?.sha256(u64::MAX)
}
