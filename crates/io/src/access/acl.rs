//! Linux's access control lists. Under one, a mode's group bits are only a ceiling for its entries.

use std::fs::File;
use std::io;
use std::path::Path;

const OWN: &str = "system.posix_acl_access";
const HANDED_DOWN: &str = "system.posix_acl_default";
const OWNER: u8 = 0x01;
const GROUP: u8 = 0x04;
const MASK: u8 = 0x10;
const OTHERS: u8 = 0x20;

/// Four bytes of version, and then eight for each entry: its kind, its rights and an id.
#[derive(Clone, Debug)]
pub struct Acl(Vec<u8>);

impl Acl {
    pub fn of(path: &Path) -> Option<Acl> {
        Acl::read(path, OWN)
    }

    /// The list that new files in `folder` get.
    pub fn handed_down_by(folder: &Path) -> Option<Acl> {
        Acl::read(folder, HANDED_DOWN)
    }

    pub fn gives_every_entry(&self, right: u32) -> bool {
        self.entries().all(|(kind, rights)| kind == OWNER || kind == OTHERS || rights & right != 0)
    }

    pub fn mode(&self) -> u32 {
        let of =
            |wanted| self.entries().find(|&(kind, _)| kind == wanted).map(|(_, rights)| rights);
        let classes = [of(OWNER), of(MASK).or(of(GROUP)), of(OTHERS)];
        classes.iter().fold(0, |mode, rights| mode << 3 | rights.unwrap_or(0))
    }

    fn entries(&self) -> impl Iterator<Item = (u8, u32)> {
        let entries = self.0.get(4..).unwrap_or_default().as_chunks::<8>().0;
        entries.iter().map(|entry| (entry[0], u32::from(entry[2] & 7)))
    }
}

#[cfg(target_os = "linux")]
impl Acl {
    fn read(path: &Path, name: &str) -> Option<Acl> {
        const LARGEST: usize = 64 << 10;
        let mut room = [std::mem::MaybeUninit::uninit(); LARGEST];
        rustix::fs::getxattr(path, name, &mut room).ok().map(|(bytes, _)| Acl(bytes.to_vec()))
    }

    /// Gives `file` this list, or none.
    pub fn set(file: &File, acl: Option<&Acl>) -> io::Result<()> {
        use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
        Ok(match acl {
            Some(acl) => fsetxattr(file, OWN, &acl.0, XattrFlags::empty()),
            None if fgetxattr(file, OWN, &mut [0; 0]).is_ok() => fremovexattr(file, OWN),
            None => Ok(()),
        }?)
    }
}

#[cfg(not(target_os = "linux"))]
impl Acl {
    fn read(_: &Path, _: &str) -> Option<Acl> {
        None
    }

    pub fn set(_: &File, _: Option<&Acl>) -> io::Result<()> {
        Ok(())
    }
}
