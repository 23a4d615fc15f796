//! An SSA compiler middle end, and the WebAssembly optimizer built on it.
//!
//! Build a function with mutable variables, run passes by name, and ask about the result:
//!
//! ```
//! use phial::ir::analysis::Analyses;
//! use phial::ir::interpret::{Interpreter, Outcome};
//! use phial::ir::{Builder, Op, Type};
//!
//! // x = 1; if (n) x = n + n; return x
//! let mut b = Builder::new(&[Type::I64], &[Type::I64]);
//! let (n, x) = (b.param(0), b.variable(Type::I64));
//! let (then, join) = (b.block(), b.block());
//! let one = b.constant(Type::I64, 1);
//! b.set(x, one);
//! b.branch(n, then, join);
//! b.start(then);
//! let sum = b.op(Op::I64Add, &[n, n]);
//! b.set(x, sum);
//! b.jump(join);
//! b.start(join);
//! let result = b.get(x);
//! b.ret(&[result]);
//! let mut f = b.finish();
//!
//! phial::run_passes(&mut f, &"sccp,gvn,dce".parse()?)?;
//! assert_eq!(f[join].phis.len(), 1);
//! assert!(!Analyses::default().dominators(&f).dominates(then, join));
//! assert_eq!(Interpreter::new([&f]).call(0, &[21]), Ok(Outcome::Returned(vec![42])));
//! # Ok::<(), phial::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | build, verify, analyse and interpret functions | [`ir`] |
//! | transform one | [`into_ssa`], [`run_passes`], [`allocate_registers`] |
//! | read, print and run three-address text | [`text`] |
//! | transform text, keeping its names and the reasons for each step | [`Session`] |
//! | get an analysis as tables or a graph | [`show`] |
//! | optimize a WebAssembly module | `wasm`, with the feature of that name |
//! | do so from `wasm-opt`'s command line | `wasm_opt`, with the feature `wasm-opt` |
//! | see where a module's bytes go | `size`, with the feature of that name |
//! | write a page that follows a function through the passes | `explore`, with the feature of that name |
//! | decompile to C | `decompile`, with the feature of that name |
//!
//! These features and `cli` are the default. Without them, only the core and the text are built.

mod error;
mod explain;
#[cfg(feature = "explore")]
pub mod explore;
#[cfg(feature = "wasm-opt")]
pub mod files;
#[cfg(any(feature = "explore", feature = "size"))]
mod page;
mod schedule;
mod session;
pub mod show;
#[cfg(feature = "size")]
pub mod size;
mod transform;
#[cfg(feature = "wasm-opt")]
pub mod wasm_opt;

pub use error::Error;
pub use explain::{Reason, Step};
#[cfg(feature = "decompile")]
#[doc(inline)]
pub use phial_decompile as decompile;
#[doc(inline)]
pub use phial_ir as ir;
#[doc(inline)]
pub use phial_passes as passes;
#[doc(inline)]
pub use phial_text as text;
#[cfg(feature = "wasm")]
#[doc(inline)]
pub use phial_wasm as wasm;
pub use schedule::Schedule;
pub use session::Session;
pub use transform::{Form, allocate_registers, into_ssa, run_passes};

/// The examples in the manual.
#[cfg(all(doctest, feature = "wasm-opt"))]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
