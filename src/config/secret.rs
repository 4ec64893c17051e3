//! The file that holds the mesh's secret. It appears whole or not at all, and only its owner can
//! read it. No message repeats its contents.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::{Config, ConfigError, text};
use crate::transport::Secret;

impl Config {
    /// Reads `security.key_file`.
    pub fn secret(&self) -> Result<Secret, ConfigError> {
        let path = self.security.key_file.display();
        let text = text::read(&self.security.key_file).map_err(|cause| {
            ConfigError(match cause.kind() {
                ErrorKind::NotFound => format!(
                    "there is no secret at {path}; copy the daemon's there, \
                     or make one with `quadmesh keygen`"
                ),
                _ => format!("cannot read the secret at {path}: {cause}"),
            })
        })?;
        Secret::from_text(text.trim()).map_err(|_| {
            ConfigError(format!(
                "{path} does not hold a secret; `quadmesh keygen` makes one"
            ))
        })
    }

    /// Reads `security.key_file`, making it first if it is missing. Processes that race to make
    /// it all get the same secret.
    pub fn secret_or_create(&self) -> Result<Secret, ConfigError> {
        let path = &self.security.key_file;
        if !path.exists() && self.create_secret(false)? {
            tracing::info!(path = %path.display(), "made a new secret");
        }
        self.secret()
    }

    /// Writes a new secret. Returns false, and changes nothing, if there is one and `replace`
    /// is not set.
    pub fn create_secret(&self, replace: bool) -> Result<bool, ConfigError> {
        let path = &self.security.key_file;
        publish(path, &Secret::generate(), replace).map_err(|cause| {
            ConfigError(format!(
                "cannot write the secret to {}: {cause}",
                path.display()
            ))
        })
    }
}

fn publish(path: &Path, secret: &Secret, replace: bool) -> io::Result<bool> {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    let folder = folder.unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let draft = path.with_added_extension(format!("{:016x}", fastrand::u64(..)));
    let placed = write_private(&draft, secret).and_then(|()| {
        // Unlike a rename, a link fails if the name is taken. Some file systems have no links.
        match (!replace).then(|| fs::hard_link(&draft, path)) {
            Some(Ok(())) => Ok(true),
            Some(Err(_)) if path.symlink_metadata().is_ok() => Ok(false),
            _ => fs::rename(&draft, path).map(|()| true),
        }
    });
    // The draft is gone after a rename, and not every system can sync a folder.
    let _ = fs::remove_file(&draft);
    let _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
    placed
}

fn write_private(path: &Path, secret: &Secret) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    writeln!(file, "{}", secret.to_text().trim_end())?;
    file.sync_all()
}
