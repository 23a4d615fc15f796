//! Why a module could not be optimized.

/// Why a module could not be optimized.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The binary is malformed or invalid, or uses a feature that is not standard.
    #[error("at offset {offset:#x}: {message}")]
    Invalid {
        /// The position in the binary.
        offset: u64,
        /// The cause.
        message: String,
    },
    /// The text is malformed or invalid.
    #[error("at line {line}, column {column}: {message}")]
    Text {
        /// The line, counted from 1.
        line: usize,
        /// The column, counted in characters from 1.
        column: usize,
        /// The cause.
        message: String,
    },
    /// The module is valid, but of a kind or size that phial refuses.
    #[error("{0}")]
    Unsupported(String),
    /// The input's source map is malformed, or is not one for this module.
    #[error("the source map {0}")]
    SourceMap(String),
    /// The module has no such function.
    #[error("{0}")]
    NoSuchFunction(String),
    /// The worker threads could not be started.
    #[error("cannot start the threads: {0}")]
    Threads(String),
    /// A check of phial's own work failed. Nothing was written.
    #[error("internal error, please report it: {message}")]
    Internal {
        /// What the check found.
        message: String,
    },
}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Error {
        Error::Invalid { offset: error.offset(), message: error.message().to_owned() }
    }
}

impl Error {
    pub(crate) fn internal(message: impl ToString) -> Error {
        Error::Internal { message: message.to_string() }
    }
}
