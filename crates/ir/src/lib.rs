//! The intermediate representation that every part of phial shares.
//!
//! A [`Function`] is a control-flow graph of [`Block`]s, numbered in layout order. Each
//! instruction is the [`Value`] that it computes. Before SSA construction and after SSA
//! destruction, values travel between blocks through [`Var`]iables, read by [`Op::GetVar`] and
//! written by [`Op::SetVar`]; in SSA form they travel through phis.
//!
//! ```
//! use phial_ir::{Builder, Op, Type};
//!
//! let mut b = Builder::new(&[Type::I32], &[Type::I32]);
//! let one = b.constant(Type::I32, 1);
//! let sum = b.op(Op::I32Add, &[b.param(0), one]);
//! b.ret(&[sum]);
//! let function = b.finish();
//! assert!(phial_ir::verify(&function).is_ok());
//! assert!(function.to_string().contains("v2: i32 = i32.add v0, v1"));
//! ```

pub mod analysis;
mod builder;
mod cfg;
mod effects;
mod entity;
pub mod eval;
mod function;
mod inst;
pub mod interpret;
mod literals;
mod op;
mod operands;
mod print;
mod region;
mod types;
mod variables;
mod verify;

pub use builder::Builder;
pub use cranelift_entity::packed_option::PackedOption;
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use effects::Effects;
pub use entity::{Block, Region, Table, Value, Var};
pub use function::{BlockData, Edge, Function};
pub use inst::{Inst, MemArg};
pub use op::{Imm, IndexKind, Op, OpInfo};
pub use region::{Clause, RegionData, RegionKind};
pub use types::Type;
pub use verify::{VerifyError, verify};
