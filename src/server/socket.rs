//! A socket's file in the state directory. The path may be of any length, and only the owner can connect.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

/// A socket address of this length fits on every system.
const MAX_ADDRESS_BYTES: usize = 100;
const ROOT: u32 = 0;

/// Returns a short path to the socket. It is valid only while the returned directory stays open.
fn address(directory: &Path, name: &str) -> io::Result<(PathBuf, Option<File>)> {
    let path = directory.join(name);
    if path.as_os_str().len() <= MAX_ADDRESS_BYTES {
        return Ok((path, None));
    }
    let opened = File::open(directory)?;
    let path = format!("/proc/self/fd/{}/{name}", opened.as_raw_fd());
    Ok((path.into(), Some(opened)))
}

pub async fn connect(directory: &Path, name: &str) -> io::Result<UnixStream> {
    let (address, _opened) = address(directory, name)?;
    UnixStream::connect(address).await
}

pub struct Listener {
    listener: UnixListener,
    path: PathBuf,
    owner: u32,
    inode: u64,
}

impl Listener {
    /// The caller holds the directory's lock, so a socket that is already there is no longer in use.
    pub fn bind(directory: &Path, name: &str) -> io::Result<Self> {
        let path = directory.join(name);
        _ = fs::remove_file(&path);
        let (address, _opened) = address(directory, name)?;
        let listener = UnixListener::bind(address)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        let file = fs::metadata(&path)?;
        Ok(Self {
            listener,
            owner: file.uid(),
            inode: file.ino(),
            path,
        })
    }

    /// Checks the peer's user too. The file's mode is set only after the socket exists, and Kubernetes may loosen it.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            let peer = stream.peer_cred();
            if peer.is_ok_and(|peer| [self.owner, ROOT].contains(&peer.uid())) {
                return Ok(stream);
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // A later run of a failed pipeline has put its own socket there.
        if fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}
