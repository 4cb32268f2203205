//! Nydus's snapshotter, through which a Kata guest learns the image that it must pull.

use std::path::{Path, PathBuf};

use sandbar_api::{Reason, Snapshotter, text};
use sandbar_runtime_config::{SNAPSHOTTER_PREFIX, render_nydus_config};

use super::unit::Service;
use crate::host::{Host, Root};
use crate::install::handlers::find::PROGRAM_DIRS;
use crate::model::{Error, ResolvedExtension, Result};

const PROGRAM: &str = "containerd-nydus-grpc";
const IN_KATA_DEPLOY: &str = "opt/kata-artifacts/nydus-snapshotter";
/// Either shows that a directory is Nydus's. The second is its database, as under kata-deploy.
const MARKS: [&str; 2] = [".sandbar", "nydus.db"];

pub fn data_dir(snapshotter: &Snapshotter) -> PathBuf {
    Path::new("/var/lib").join(&snapshotter.name)
}

pub fn check_data_dir(root: &Root, snapshotter: &Snapshotter) -> Result<()> {
    let dir = data_dir(snapshotter);
    let names = root.names(&dir)?;
    if names.iter().all(|it| it.starts_with('.') || it == "lost+found") || names.iter().any(|it| MARKS.contains(&&**it))
    {
        return Ok(());
    }
    let message = format!("{} holds files that are not Nydus's; give the snapshotter another name", dir.display());
    Err(Error::new(Reason::InstallDirInUse, message))
}

pub fn claim_data_dir(root: &Root, snapshotter: &Snapshotter) -> Result<()> {
    let note = "containerd's database refers to what is here. Without it, pulls fail with `already exists`.\n";
    check_data_dir(root, snapshotter)?;
    let mark = data_dir(snapshotter).join(MARKS[0]);
    if root.exists(&mark) { Ok(()) } else { root.write(&mark, note.as_bytes(), 0o644) }
}

pub fn service(host: Host, dir: &Path, extension: &ResolvedExtension, snapshotter: &Snapshotter) -> Result<Service> {
    let (program, file) = (program(host, extension, snapshotter)?, dir.join("config.toml"));
    let helper = Some(program.with_file_name("nydus-overlayfs")).filter(|it| host.root.is_program(it));
    let helper = helper.filter(|it| host.root.check_trusted(it).is_ok());
    let Snapshotter { name, config, .. } = snapshotter;
    let content = render_nydus_config(name, &data_dir(snapshotter), helper.as_deref(), config.as_deref())?;
    let settings = format!(
        "Type=exec\n\
         ExecStart={} --config {} --log-to-stdout\n\
         RuntimeDirectory={SNAPSHOTTER_PREFIX}{name}\n\
         Restart=always\n\
         RestartSec=1\n\
         OOMScoreAdjust=-999\n",
        program.display(),
        file.display(),
    );
    Ok(Service { settings, file, content })
}

fn program(host: Host, extension: &ResolvedExtension, snapshotter: &Snapshotter) -> Result<PathBuf> {
    let written = snapshotter.program.as_deref().unwrap_or(PROGRAM);
    let missing = |cause: String| Error::new(Reason::ShimNotFound, text::printable(&cause));
    // Any other would mean something in a unit.
    if !written.chars().all(|c| c.is_ascii_alphanumeric() || "/._+-".contains(c)) {
        return Err(missing(format!("{written} has characters that a unit cannot run; rename the program")));
    }
    let dirs =
        |top: PathBuf| PROGRAM_DIRS.into_iter().chain([IN_KATA_DEPLOY]).map(move |dir| top.join(dir).join(written));
    let found = dirs(extension.files_root()).chain(dirs("/".into())).find(|path| host.root.is_program(path));
    let found = found.ok_or_else(|| {
        missing(format!("there is no program {written}; add a source that has it, as kata-deploy's image does"))
    })?;
    host.root
        .check_trusted(&found)
        .map_err(|cause| missing(format!("{} cannot be trusted: {cause}", found.display())))?;
    Ok(found)
}
