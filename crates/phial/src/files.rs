//! Reading inputs, and writing results so that a file is never left half written.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// A file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {name}: {cause}")]
pub struct Error {
    action: &'static str,
    /// The file.
    pub name: String,
    /// What the system said.
    pub cause: io::Error,
}

/// What messages call the input at `path`.
pub fn input_name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// Reads a file, where `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = match path == "-" {
        true => io::stdin().read_to_end(&mut bytes),
        false => File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|cause| Error { action: "read", name: input_name(path), cause })
}

/// Reads a file of UTF-8 text.
pub fn read_text(path: &Path) -> Result<String, Error> {
    String::from_utf8(read(path)?).map_err(|cause| Error {
        action: "read",
        name: input_name(path),
        cause: io::Error::new(io::ErrorKind::InvalidData, cause),
    })
}

/// Gives each path its new content. No file is replaced until all else has been written, so files
/// that belong together stay in step.
///
/// A file is replaced in one step and keeps its permissions; a symbolic link stays, and its target
/// is replaced. A device or a pipe is written directly, and `-` is standard output.
pub fn write<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<(), Error> {
    let draft = |(path, bytes)| Ok((stage(path, bytes).map_err(unwritable(path))?, path, bytes));
    let mut drafts = files.into_iter().map(draft).collect::<Result<Vec<_>, Error>>()?;
    // A device may yet be full, and a pipe closed.
    drafts.sort_by_key(|draft| matches!(draft.0, Staged::Beside(..)));
    drafts.into_iter().try_for_each(|(staged, path, bytes)| {
        let result = match staged {
            Staged::StandardOutput => send(io::stdout().lock(), bytes),
            Staged::Device(file) => send(file, bytes),
            Staged::Beside(draft, target) => draft.persist(target).map_err(|error| error.error),
        };
        result.map_err(unwritable(path))
    })
}

/// Whether writing to `output` would replace the file at `other`, which need not exist yet.
pub fn replaces(output: &Path, other: &Path) -> bool {
    let locate = |path: &Path| {
        let target = (path != "-").then(|| follow_links(path))?;
        let absent = || Some(folder_of(&target).canonicalize().ok()?.join(target.file_name()?));
        target.canonicalize().ok().or_else(absent)
    };
    locate(output).is_some_and(|place| Some(place) == locate(other))
}

/// Where new content goes, once all of it is ready.
enum Staged {
    StandardOutput,
    Device(File),
    /// The temporary file, and the one that it replaces.
    Beside(TempPath, PathBuf),
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error { action: "write", name: path.display().to_string(), cause }
}

fn send(mut sink: impl Write, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes)?;
    sink.flush()
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<Staged> {
    // Opening these again would truncate a file that the shell has opened for appending.
    if matches!(path.to_str(), Some("-" | "/dev/stdout" | "/dev/fd/1")) {
        return Ok(Staged::StandardOutput);
    }
    // Opening it first refuses a file that the user may not write, which a rename would not.
    let old = match File::options().write(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() => return Ok(Staged::Device(file)),
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = follow_links(path);
    // Created like any new file, so that it gets the usual permissions.
    let (mut file, draft) = tempfile::Builder::new()
        .prefix(".phial")
        .make_in(folder_of(&target), |path| File::create_new(path))?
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
    Ok(Staged::Beside(draft, target))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The file that `path` leads to, which need not exist.
fn follow_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next)
        .take(MAX_LINKS + 1)
        .last()
        .unwrap_or_default()
}
