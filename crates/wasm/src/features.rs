//! The features that phial reads, and the ones that a module lets it introduce.

use phial_ir::Op;
use wasmparser::{BinaryReader, WasmFeatures};

/// Everything that is read without a flag.
pub(crate) const ACCEPTED: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::LEGACY_EXCEPTIONS).union(WasmFeatures::WIDE_ARITHMETIC);

bitflags::bitflags! {
    /// The features that a rewrite could add to a module. It may do so only if the module already
    /// uses or declares them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Features: u8 {
        const SIGN_EXTENSION = 1;
        const MULTI_VALUE = 1 << 1;
    }
}

impl Features {
    /// The feature that an operator belongs to.
    #[inline]
    pub fn of(op: Op) -> Features {
        match op {
            Op::I32Extend8S | Op::I32Extend16S => Features::SIGN_EXTENSION,
            Op::I64Extend8S | Op::I64Extend16S | Op::I64Extend32S => Features::SIGN_EXTENSION,
            _ => Features::empty(),
        }
    }

    /// The features that a `target_features` section turns on.
    pub fn declared(section: &[u8]) -> wasmparser::Result<Features> {
        let mut reader = BinaryReader::new(section, 0);
        let mut features = Features::empty();
        for _ in 0..reader.read_var_u32()? {
            features |= match (reader.read_u8()?, reader.read_string()?) {
                (b'+', "sign-ext") => Features::SIGN_EXTENSION,
                (b'+', "multivalue") => Features::MULTI_VALUE,
                _ => Features::empty(),
            };
        }
        Ok(features)
    }
}
