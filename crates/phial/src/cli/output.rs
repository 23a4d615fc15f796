//! Writing results so that a file is never left half written.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// Prints a line on standard error. If that is closed, there is nobody left to tell.
pub fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes `bytes` to `path`, where `-` is standard output.
///
/// A file is replaced in one step and keeps its permissions; a symbolic link stays, and its target
/// is replaced. A device or a pipe is written directly.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let result = match path.to_str() {
        // Opening these again would truncate a file that the shell has opened for appending.
        Some("-" | "/dev/stdout" | "/dev/fd/1") => send(io::stdout().lock(), bytes),
        _ => replace(path, bytes),
    };
    result.with_context(|| format!("cannot write {}", path.display()))
}

fn send(mut sink: impl Write, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes)?;
    sink.flush()
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Opening it first refuses a file that the user may not write, which a rename would not.
    let old = match File::options().write(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() => return send(file, bytes),
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = follow_links(path);
    let folder =
        target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    // Created like any new file, so that it gets the usual permissions.
    let (mut file, draft) = tempfile::Builder::new()
        .prefix(".phial")
        .make_in(folder, |path| File::create_new(path))?
        .into_parts();
    if let Some(old) = &old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away; anyone else becomes its owner, as with any editor.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    drop(file);
    draft.persist(target).map_err(|error| error.error)
}

/// The file that `path` leads to, which need not exist.
fn follow_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next)
        .take(MAX_LINKS + 1)
        .last()
        .unwrap_or_default()
}
