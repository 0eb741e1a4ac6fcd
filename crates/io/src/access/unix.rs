//! Owners, groups and modes.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use super::Access;
use super::acl::Acl;
use crate::remote::Url;
use crate::{parent_of, whole_step};

const SET_GROUP: u32 = 0o2000;
const STICKY: u32 = 0o1000;
const NO_USER: u32 = u32::MAX;

/// A source that not everyone may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Limit {
    owner: u32,
    /// Its group, if that may read it.
    group: Option<u32>,
}

impl Limit {
    pub fn of(path: &Path) -> Option<Limit> {
        // Nothing here tells who else has the keys to a bucket or a signed URL.
        if let Some(url) = Url::parse(path) {
            return (!url.is_public()).then_some(Limit { owner: NO_USER, group: None });
        }
        // A shell's here-document is a private file with no name, and stands for a pipe.
        let found =
            fs::metadata(path).ok().filter(|it| it.is_dir() || it.is_file() && it.nlink() > 0)?;
        let needed = if found.is_dir() { 1 } else { 4 };
        let (group, others) = (found.mode() >> 3 & needed != 0, found.mode() & needed != 0);
        let group = group && Acl::of(path).is_none_or(|acl| acl.gives_every_entry(needed));
        (!(group && others))
            .then(|| Limit { owner: found.uid(), group: group.then(|| found.gid()) })
    }
}

/// What a file takes over from the one before it.
#[derive(Clone, Debug)]
pub struct Model {
    owner: u32,
    group: u32,
    mode: Option<u32>,
    acl: Option<Acl>,
    /// Whether it is an error that the group's right to read cannot be kept.
    is_binding: bool,
}

impl Model {
    pub fn of(path: &Path) -> Option<Model> {
        let found = fs::metadata(path).ok()?;
        let mode = found.mode() & if found.is_dir() { 0o777 | SET_GROUP | STICKY } else { 0o777 };
        let (owner, group, acl) = (found.uid(), found.gid(), Acl::of(path));
        Some(Model { owner, group, mode: Some(mode), acl, is_binding: false })
    }

    pub fn binding(self) -> Model {
        Model { is_binding: true, ..self }
    }

    /// Only the owner and the group.
    pub fn ownership(self) -> Model {
        Model { mode: None, acl: None, ..self }
    }

    pub fn limit_like(&mut self, sibling: &Metadata) {
        self.mode = self.mode.map(|mode| mode & (sibling.mode() | 0o700));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Data,
    Lock,
}

/// The group is set first and the mode after it, so that no other group ever has the rights.
pub fn give(access: &Access, file: &File, path: &Path, purpose: Use) -> io::Result<()> {
    let (model, limits, now) = (access.model.as_ref(), &access.readers.limits, file.metadata()?);
    let admits = |group| limits.iter().all(|limit| limit.group == Some(group));
    let of_sources = limits.first().and_then(|first| first.group).filter(|&group| admits(group));
    let wanted = model.map(|model| model.group).or(of_sources).unwrap_or(now.gid());
    let has_group = wanted == now.gid() || fchown(file, None, Some(wanted)).is_ok();

    let kept = model.and_then(|model| model.mode);
    let mut mode = kept.map_or_else(|| usual_mode(parent_of(path), &now), Ok)?;
    let mut acl = model.and_then(|model| model.acl.as_ref());
    if let Some(model) = model.filter(|_| !has_group) {
        let shared = if acl.take().is_some() { 0 } else { mode >> 3 & mode & 7 };
        if model.is_binding && purpose == Use::Data && mode & 0o044 != (shared & 4) * 0o011 {
            let problem =
                format!("its group, {wanted}, would be lost, since you are no member of it");
            return Err(io::Error::new(ErrorKind::PermissionDenied, problem));
        }
        mode = mode & !0o077 | (shared * 0o011);
    }
    if !limits.is_empty() {
        mode &= if acl.take().is_none() && has_group && admits(wanted) { !0o007 } else { !0o077 };
    }
    if now.is_dir() {
        mode |= 0o700;
    } else if purpose == Use::Lock {
        let folder = fs::metadata(parent_of(path))?.mode();
        let is_shared = folder & 0o022 != 0 && folder & STICKY == 0;
        mode |= 0o600 | if is_shared { (mode & 0o044) >> 1 } else { 0 };
    }
    // A list that the folder handed down would let in more than the mode says.
    if kept.is_some() || !limits.is_empty() {
        Acl::set(file, acl)?;
    }
    match file.set_permissions(Permissions::from_mode(mode)) {
        // FAT and some network file systems have one mode for all files.
        Err(error)
            if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {}
        set => set?,
    }
    let may_own = |model: &&Model| {
        limits.iter().all(|limit| limit.owner == model.owner || limit.group == Some(model.group))
    };
    if let Some(model) = model.filter(may_own).filter(|model| model.owner != now.uid()) {
        // Only root can give a file away.
        let _ = fchown(file, Some(model.owner), None);
    }
    Ok(())
}

/// The mode that `made` would have had in `folder`, had it not been made private.
fn usual_mode(folder: &Path, made: &Metadata) -> io::Result<u32> {
    let known = Acl::handed_down_by(folder).map(|acl| acl.mode()).or_else(allowed_by_umask);
    let allowed = known.map_or_else(|| mode_of_probe(folder), Ok)?;
    Ok(if made.is_dir() { allowed | made.mode() & SET_GROUP } else { allowed & 0o666 })
}

/// Only Linux tells it. The `umask` call reads it by setting it, and a child that another thread
/// starts in that instant would keep the wrong one.
fn allowed_by_umask() -> Option<u32> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
    Some(0o777 & !u32::from_str_radix(mask.trim(), 8).ok()?)
}

/// What an empty file in `folder` gets when it asks for every permission.
fn mode_of_probe(folder: &Path) -> io::Result<u32> {
    let mut probe = tempfile::Builder::new();
    probe.prefix(".bitsift-").permissions(Permissions::from_mode(0o777));
    whole_step(|| Ok(probe.tempfile_in(folder)?.as_file().metadata()?.mode() & 0o777))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_mode_of_a_plain_new_folder() {
        let folder = tempfile::tempdir().unwrap();
        let probed = mode_of_probe(folder.path()).unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        let plain = folder.path().join("plain");
        fs::create_dir(&plain).unwrap();
        assert_eq!(probed, plain.metadata().unwrap().mode() & 0o777);
        assert!(allowed_by_umask().is_none_or(|allowed| allowed == probed));
    }
}
