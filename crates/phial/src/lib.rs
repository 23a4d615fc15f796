//! An SSA compiler middle end, and the WebAssembly optimizer built on it.

#[cfg(feature = "wasm")]
#[doc(inline)]
pub use phial_wasm as wasm;
