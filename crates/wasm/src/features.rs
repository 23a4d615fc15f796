//! The features that phial reads, the ones that a module lets it introduce, and the ones that a
//! caller forbids.

use crate::{Error, validate};
use phial_ir::Op;
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, WasmFeatures as W};

/// Everything that is read without a flag.
pub(crate) const ACCEPTED: W = W::WASM3.union(W::LEGACY_EXCEPTIONS).union(W::WIDE_ARITHMETIC);

/// The custom section in which a module declares its features.
pub(crate) const SECTION: &str = "target_features";

/// Declares each feature with its name in `--enable-NAME`, its name in [`SECTION`], and the
/// validator's switches for it.
macro_rules! features {
    ($($constant:ident = $bit:literal, $flag:literal, $declared:literal, $switches:expr;)*) => {
        bitflags::bitflags! {
            /// A set of the features that came after the first version of WebAssembly.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct Features: u32 {
                $(#[doc = concat!("`", $flag, "`")] const $constant = 1 << $bit;)*
            }
        }

        const TABLE: &[(Features, &str, &str, W)] =
            &[$((Features::$constant, $flag, $declared, $switches)),*];
    };
}

features! {
    SIGN_EXTENSION = 0, "sign-ext", "sign-ext", W::SIGN_EXTENSION;
    MULTI_VALUE = 1, "multivalue", "multivalue", W::MULTI_VALUE;
    MUTABLE_GLOBALS = 2, "mutable-globals", "mutable-globals", W::MUTABLE_GLOBAL;
    SATURATING_CONVERSIONS = 3, "nontrapping-float-to-int", "nontrapping-fptoint", W::SATURATING_FLOAT_TO_INT;
    BULK_MEMORY = 4, "bulk-memory", "bulk-memory", W::BULK_MEMORY.difference(W::BULK_MEMORY_OPT);
    MEMORY_COPY_FILL = 5, "bulk-memory-opt", "bulk-memory-opt", W::BULK_MEMORY_OPT;
    REFERENCE_TYPES = 6, "reference-types", "reference-types", W::REFERENCE_TYPES.difference(W::CALL_INDIRECT_OVERLONG);
    // The output never has an overlong index.
    OVERLONG_CALL_INDIRECT = 7, "call-indirect-overlong", "call-indirect-overlong", W::empty();
    SIMD = 8, "simd", "simd128", W::SIMD;
    RELAXED_SIMD = 9, "relaxed-simd", "relaxed-simd", W::RELAXED_SIMD;
    THREADS = 10, "threads", "atomics", W::THREADS;
    EXCEPTIONS = 11, "exception-handling", "exception-handling", W::EXCEPTIONS.union(W::LEGACY_EXCEPTIONS);
    TAIL_CALLS = 12, "tail-call", "tail-call", W::TAIL_CALL;
    GC = 13, "gc", "gc", W::GC.union(W::FUNCTION_REFERENCES);
    MEMORY64 = 14, "memory64", "memory64", W::MEMORY64;
    MULTI_MEMORY = 15, "multimemory", "multimemory", W::MULTI_MEMORY;
    EXTENDED_CONST = 16, "extended-const", "extended-const", W::EXTENDED_CONST;
    WIDE_ARITHMETIC = 17, "wide-arithmetic", "wide-arithmetic", W::WIDE_ARITHMETIC;
    // These are never read, so only their declarations can be affected.
    STRINGS = 18, "strings", "strings", W::empty();
    STACK_SWITCHING = 19, "stack-switching", "stack-switching", W::empty();
    SHARED_EVERYTHING = 20, "shared-everything", "shared-everything", W::empty();
    FP16 = 21, "fp16", "fp16", W::empty();
    CUSTOM_DESCRIPTORS = 22, "custom-descriptors", "custom-descriptors", W::empty();
    CUSTOM_PAGE_SIZES = 23, "custom-page-sizes", "custom-page-sizes", W::empty();
    MULTIBYTE = 24, "multibyte", "multibyte", W::empty();
    COMPACT_IMPORTS = 25, "compact-imports", "compact-imports", W::empty();
    ACQUIRE_RELEASE_ATOMICS = 26, "acquire-release-atomics", "acquire-release-atomics", W::empty();
    RELAXED_ATOMICS = 27, "relaxed-atomics", "relaxed-atomics", W::empty();
}

impl Features {
    /// Each feature, with the name that follows `--enable-` and `--disable-`.
    pub fn named() -> impl Iterator<Item = (&'static str, Features)> {
        TABLE.iter().map(|&(feature, flag, ..)| (flag, feature))
    }

    /// The feature that an operator belongs to, of those that a rewrite could add to a module.
    #[inline]
    pub(crate) fn of(op: Op) -> Features {
        match op {
            Op::I32Extend8S | Op::I32Extend16S => Features::SIGN_EXTENSION,
            Op::I64Extend8S | Op::I64Extend16S | Op::I64Extend32S => Features::SIGN_EXTENSION,
            _ => Features::empty(),
        }
    }

    /// The features that a `target_features` section turns on.
    pub(crate) fn declared(section: &[u8]) -> wasmparser::Result<Features> {
        Ok(entries(section)?.into_iter().map(turned_on).collect())
    }

    /// A `target_features` section that no longer turns these on, and does turn on `added`.
    pub(crate) fn undeclare(self, section: &[u8], added: Features) -> wasmparser::Result<Vec<u8>> {
        let mut entries = entries(section)?;
        entries.retain(|&entry| !self.intersects(turned_on(entry)));
        for &(_, _, name, _) in TABLE.iter().filter(|row| added.contains(row.0)) {
            entries.retain(|entry| entry.1 != name);
            entries.push((b'+', name));
        }
        let mut bytes = Vec::with_capacity(section.len());
        entries.len().encode(&mut bytes);
        for (prefix, name) in entries {
            bytes.push(prefix);
            name.encode(&mut bytes);
        }
        Ok(bytes)
    }

    /// What the validator accepts without these.
    fn complement_accepted(self) -> W {
        let rows = TABLE.iter().filter(|row| self.contains(row.0));
        rows.fold(ACCEPTED, |left, row| left.difference(row.3))
    }

    /// Validates the optimizer's `output`, which must use none of these. No flag can enable the
    /// `lowered` ones again.
    pub(crate) fn check_absent(
        self,
        lowered: Features,
        input: &[u8],
        output: &[u8],
    ) -> Result<(), Error> {
        let Err(fault) = validate::check_with(output, self.complement_accepted()) else {
            return Ok(());
        };
        let invalid = |error| Error::internal(format!("the output is invalid: {error}"));
        validate::check(output).map_err(invalid)?;
        let needs = |bytes, feature: Features| {
            validate::check_with(bytes, feature.complement_accepted()).err()
        };
        let mut disabled = Features::named().filter(|&(_, feature)| self.contains(feature));
        let Some((name, feature)) = disabled.find(|row| needs(output, row.1).is_some()) else {
            return Err(Error::Unsupported(format!("a disabled feature: {}", fault.message())));
        };
        let lowering = match feature {
            Features::SIGN_EXTENSION => " or --signext-lowering",
            Features::SATURATING_CONVERSIONS => " or --llvm-nontrapping-fptoint-lowering",
            Features::MEMORY_COPY_FILL => " or --llvm-memory-copy-fill-lowering",
            _ => "",
        };
        let (message, lowering) = match lowered.contains(feature) {
            true => (format!("this needs `{name}`, which a lowering disables"), ""),
            false => {
                (format!("this needs `{name}`, which is disabled; pass --enable-{name}"), lowering)
            }
        };
        Err(match needs(input, feature) {
            Some(place) => Error::Invalid { offset: place.offset(), message: message + lowering },
            None => Error::Unsupported(message),
        })
    }
}

/// The entries of a `target_features` section: `+` or `-`, and a name.
fn entries(section: &[u8]) -> wasmparser::Result<Vec<(u8, &str)>> {
    let mut reader = BinaryReader::new(section, 0);
    (0..reader.read_var_u32()?).map(|_| Ok((reader.read_u8()?, reader.read_string()?))).collect()
}

fn turned_on((prefix, name): (u8, &str)) -> Features {
    TABLE.iter().filter(|row| prefix == b'+' && row.2 == name).map(|row| row.0).collect()
}
