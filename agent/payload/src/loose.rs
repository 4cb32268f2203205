//! A download that is one file and no archive: a program, a disk image or a package.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandbar_fetch::{Error, Result, content, last_segment};

use crate::decode::{Content, Kind};
use crate::request::{Shape, Source};
use crate::tree::{Attributes, Tree};
use crate::{manifest, paths, unpack};

/// Where such a file gets its name.
#[derive(Clone, Copy)]
pub enum Naming<'a> {
    /// The source's `file`, which also says to store the content as it is.
    Given(&'a str),
    Url(&'a str),
    /// The title of an image's layer.
    Title(&'a str),
}

/// `is_alone` says that the payload has no other source or layer.
pub fn add(tree: &mut Tree, content: &mut Content, naming: Naming, is_alone: bool) -> Result<()> {
    let name = || {
        paths::clean(&match naming {
            Naming::Given(file) => file.into(),
            Naming::Url(url) => plain_name(last_segment(url), content.compressed),
            Naming::Title(title) => plain_name(title.into(), content.compressed),
        })
    };
    let (is_given, shape) = (matches!(naming, Naming::Given(_)), tree.rules.shape);
    let is_disk_image = shape == Shape::Sysext && is_alone;
    let foreign = content::describe(&content.head).filter(|_| !(shape == Shape::Rpms && content.kind == Kind::Rpm));
    if let Some(kind) = foreign.filter(|_| !is_given || is_disk_image || shape == Shape::Rpms) {
        content::refuse_stand_in(&content.head).map_err(Error::invalid)?;
        return Err(Error::invalid(format!(
            "it is {kind}, which sandbar does not unpack; repack its files as a tar (plain, gzip, zstd, xz or bzip2)"
        )));
    }
    let (path, executable) = match (shape, content.kind) {
        _ if is_disk_image => (PathBuf::from("image.raw"), false),
        (Shape::Tree | Shape::Sysext, _) if is_given => (name()?, true),
        (Shape::Tree, Kind::Executable) => (name()?, true),
        (Shape::Tree, _) => {
            return Err(Error::invalid(
                "it is neither an executable nor a tar with files in it (plain, gzip, zstd, xz or bzip2); check the \
                 URL, or set file to store it as it is",
            ));
        }
        (Shape::Sysext, _) => {
            return Err(Error::invalid("it is not a tar, and a disk image cannot be layered; make it the only source"));
        }
        (Shape::Rpms, _) if unpack::is_rpm(&name()?) => (name()?, false),
        (Shape::Rpms, Kind::Rpm) => (paths::clean(&name()?.with_added_extension("rpm"))?, false),
        (Shape::Rpms, _) => return Err(Error::invalid("it is neither an RPM nor a tar of them; check the URL")),
    };
    tree.count_entry()?;
    // The time 0 marks a name that the digest does not cover.
    let mtime = matches!(naming, Naming::Title(_)).into();
    match tree.add_file(&path, Attributes { executable, mtime }, &mut content.reader)? {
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
            Source::Url { url, .. } => name == last_segment(url) || name == plain_name(last_segment(url), true),
            Source::Image { .. } => false,
        })
    };
    let came_alone = |stat: fs::Metadata| stat.is_file() && stat.mode() & 0o111 != 0 && stat.mtime() == 0;
    let mut entries = fs::read_dir(dir.join(manifest::FILES)).into_iter().flatten().flatten();
    entries.all(|entry| gives(entry.file_name().as_ref()) || !entry.metadata().is_ok_and(came_alone))
}

fn plain_name(name: PathBuf, compressed: bool) -> PathBuf {
    let has_suffix = name.extension().is_some_and(|suffix| ["gz", "zst", "xz", "bz2"].iter().any(|s| suffix == *s));
    if compressed && has_suffix { name.with_extension("") } else { name }
}
