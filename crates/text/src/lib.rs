//! Three-address text, as compiler courses write it.
//!
//! [`Program::parse`] gives each function as IR with variables. A [`Procedure`] keeps the names that
//! the IR has no room for, so that it prints as text again after any pass, and a [`Listing`] is that
//! text line by line.
//!
//! ```
//! use phial_text::{Ending, Program, RunOptions};
//!
//! let program = Program::parse("s = 0; while (n > 0) { s += n; n-- }; return s")?;
//! let ending = program.run(&RunOptions::with_inputs([("n", 4)]), &mut |_| {})?;
//! assert_eq!(ending, Ending::Returned(10));
//! # Ok::<(), phial_text::Error>(())
//! ```

pub mod assembly;
mod error;
mod lexer;
mod listing;
mod lower;
mod names;
mod operators;
mod parser;
mod print;
mod program;
mod run;
mod statement;
mod syntax;
mod versions;

pub use error::{Error, nearest, with_line_feeds};
pub use lexer::integer;
pub use listing::{Listing, Name};
pub use names::Names;
pub use program::{Exit, MAX_SOURCE_BYTES, Procedure, Program};
pub use run::{Ending, RunOptions};
pub use statement::{Line, number};
