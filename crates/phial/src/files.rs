//! Reading inputs, and writing results so that a file is never left half written.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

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

/// Gives each path its new content. No file is replaced until all else has been written, and none
/// stays replaced if another cannot be, so files that belong together stay in step.
///
/// A file is replaced in one step and keeps its permissions; a symbolic link stays, and its target
/// is replaced. A device or a pipe is written directly, and `-` is standard output.
pub fn write<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<(), Error> {
    let draft = |(path, bytes)| Ok((stage(path, bytes).map_err(unwritable(path))?, path, bytes));
    let drafts = files.into_iter().map(draft).collect::<Result<Vec<_>, Error>>()?;
    let mut renames = Vec::new();
    // These go first, as a device may yet be full, and a pipe closed.
    for (staged, path, bytes) in drafts {
        match staged {
            Staged::StandardOutput => send(io::stdout().lock(), bytes).map_err(unwritable(path))?,
            Staged::Device(file) => send(file, bytes).map_err(unwritable(path))?,
            Staged::Beside(draft, target) => renames.push((draft, target, path)),
        }
    }
    rename_all(renames)
}

/// Puts each draft in the place of its target, which the user calls by the path beside it. If one
/// fails, the earlier targets get back what they held.
fn rename_all(renames: Vec<(TempPath, PathBuf, &Path)>) -> Result<(), Error> {
    let (mut replaced, count) = (Vec::<(PathBuf, Option<TempPath>)>::new(), renames.len());
    for (draft, target, path) in renames {
        let rename = || {
            let is_needed = replaced.len() + 1 < count && target.exists();
            let old = is_needed.then(|| keep_aside(&target)).transpose()?;
            draft.persist(&target).map(|()| old).map_err(|error| error.error)
        };
        match rename() {
            Ok(old) => replaced.push((target, old)),
            Err(cause) => {
                // The first fault is the one to report, whatever becomes of these.
                for (target, old) in replaced.into_iter().rev() {
                    match old {
                        Some(old) => _ = old.persist(target),
                        None => _ = fs::remove_file(target),
                    }
                }
                return Err(unwritable(path)(cause));
            }
        }
    }
    Ok(())
}

/// Gives a file a second, temporary name; or a copy, where the file system has no hard links.
fn keep_aside(file: &Path) -> io::Result<TempPath> {
    let link = |name: &Path| match fs::hard_link(file, name) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            fs::copy(file, name).map(drop)
        }
        linked => linked,
    };
    Ok(beside(file, link)?.into_temp_path())
}

/// Has `make` create a temporary file in the folder of `file`.
fn beside<T>(
    file: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".phial").make_in(folder_of(file), make)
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
    let (mut file, draft) = beside(&target, |path| File::create_new(path))?.into_parts();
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

#[test]
fn a_rename_that_fails_undoes_the_earlier_ones() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new, blocked] = ["old", "new", "blocked"].map(|name| folder.path().join(name));
    fs::write(&old, "before").unwrap();
    let renames = [&old, &new, &blocked].map(|path| match stage(path, b"after").unwrap() {
        Staged::Beside(draft, target) => (draft, target, path.as_path()),
        _ => panic!("{path:?} is no device"),
    });
    fs::create_dir(&blocked).unwrap();
    assert!(rename_all(renames.into()).unwrap_err().name.ends_with("blocked"));
    assert_eq!(fs::read(&old).unwrap(), b"before");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "only `old` and `blocked` are left");
}
