//! Who may read what is written. A file is made private, and opened up only as far as its sources
//! and the file that it replaces allow.

#[cfg(unix)]
mod acl;
#[cfg(unix)]
mod unix;

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use crate::{PathContext, Result};

/// Those who may read every one of some sources; at first, everyone.
#[derive(Clone, Debug, Default)]
pub struct Readers {
    #[cfg(unix)]
    limits: std::collections::BTreeSet<unix::Limit>,
}

impl Readers {
    /// Those who may read all of `paths`; see [`add`](Self::add). None at all is standard input.
    pub fn of(paths: &[impl AsRef<Path>]) -> Readers {
        let mut readers = Readers::default();
        paths.iter().for_each(|path| readers.add(path.as_ref()));
        if paths.is_empty() {
            readers.add("-".as_ref());
        }
        readers
    }

    /// Leaves those who may also read the file, or enter the folder, at `path`, where `-` is
    /// standard input. A pipe sets no limit, nor does what is missing, which fails when it is read.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn add(&mut self, path: &Path) {
        #[cfg(unix)]
        self.limits.extend(unix::Limit::of(if path == "-" { "/dev/stdin".as_ref() } else { path }));
    }

    /// Leaves those who are also among `others`.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn narrow(&mut self, others: &Readers) {
        #[cfg(unix)]
        self.limits.extend(&others.limits);
    }
}

/// The owner, group and permissions that a new file or folder is to get; by default, those that
/// the system would give it. Outside Unix it always gets those.
#[derive(Clone, Debug, Default)]
pub struct Access {
    readers: Readers,
    #[cfg(unix)]
    model: Option<unix::Model>,
}

impl Access {
    /// For what takes the place of `path`, if that exists: the same, as far as this user can give it.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn replacing(path: &Path) -> Access {
        Access {
            readers: Readers::default(),
            #[cfg(unix)]
            model: unix::Model::of(path),
        }
    }

    /// For a new version of `path`. It is an error if that would lock out the group.
    pub fn keeping(path: &Path) -> Result<Access> {
        fs::metadata(path).at("open", path)?;
        let access = Access::replacing(path);
        #[cfg(unix)]
        let access = Access { model: access.model.map(unix::Model::binding), ..access };
        Ok(access)
    }

    /// For the files of a new `folder`, which takes the place of an empty one.
    pub fn inside(folder: &Path) -> Access {
        let mut access = Access::replacing(folder);
        access.readers.add(folder);
        #[cfg(unix)]
        let access = Access { model: access.model.map(unix::Model::ownership), ..access };
        access
    }

    /// Shuts out all but `readers`.
    pub fn limit_to(&mut self, readers: &Readers) {
        self.readers.narrow(readers);
    }

    /// Keeps only the permissions that `sibling` gives too.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn limit_like(&mut self, sibling: &Metadata) {
        #[cfg(unix)]
        self.model.iter_mut().for_each(|model| model.limit_like(sibling));
    }

    /// Makes a file at `path`, where nothing may be, not even a link.
    pub fn create_file(&self, path: &Path) -> io::Result<File> {
        let file = create_private(path)?;
        self.give(&file, path).map(|()| file)
    }

    /// Makes a folder at `path`, where nothing may be.
    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(path)?;
        #[cfg(not(unix))]
        fs::create_dir(path)?;
        self.give_to(path)
    }

    /// Gives it to the file or folder at `path`, which must be no link.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn give_to(&self, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        self.give(&no_link().read(true).open(path)?, path)?;
        Ok(())
    }

    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(crate) fn give(&self, file: &File, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        unix::give(self, file, path, unix::Use::Data)?;
        Ok(())
    }

    /// The same for an empty lock, which every writer of the folder has to open for writing.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(crate) fn give_to_lock(&self, file: &File, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        unix::give(self, file, path, unix::Use::Lock)?;
        Ok(())
    }
}

/// Makes a file that only its owner can open.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create_new(true).open(path)
}

/// Options that follow no symbolic link, and wait for no pipe.
pub(crate) fn no_link() -> fs::OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags);
    }
    options
}
