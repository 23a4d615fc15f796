//! The types of generated programs, and their constants.

use std::fmt;

use fastrand::Rng;

/// A value type.
#[derive(Clone, Copy, PartialEq)]
pub enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// `anyref`.
    Any,
    /// A struct that may be null.
    Node,
    /// A struct that is not null, and so has no default.
    Solid,
}

const NAMES: [(Ty, &str); 8] = [
    (Ty::I32, "i32"),
    (Ty::I64, "i64"),
    (Ty::F32, "f32"),
    (Ty::F64, "f64"),
    (Ty::V128, "v128"),
    (Ty::Any, "any"),
    (Ty::Node, "node"),
    (Ty::Solid, "solid"),
];

const FLOATS: &str = "0 -0 1 -1 2 0.5 -0.5 1.5 2.5 -3.5 0.1 3 inf -inf nan -nan nan:0x1234 0x1p31 \
    -0x1p31 0x1p32 0x1p63 -0x1p63 0x1p64 0x1p-149 0x1.fffffep127 16777217 1e10";

impl Ty {
    /// The word for this type in templates and in the names of globals.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// The inverse of [`Ty::name`].
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// An instruction that gives a constant, most often one at which some rule breaks.
    pub fn constant(self, rng: &mut Rng) -> String {
        match self {
            Self::I32 => format!("i32.const {}", integer(rng, 32) as i32),
            Self::I64 => format!("i64.const {}", integer(rng, 64)),
            Self::F32 | Self::F64 => {
                let literals: Vec<_> = FLOATS.split(' ').collect();
                format!("{self}.const {}", literals[rng.usize(..literals.len())])
            }
            Self::V128 => format!("v128.const i64x2 {} {}", integer(rng, 64), integer(rng, 64)),
            Self::Any if rng.bool() => format!("i32.const {} ref.i31", integer(rng, 32) as i32),
            Self::Any | Self::Node => "ref.null none".into(),
            Self::Solid => "struct.new_default $node".into(),
        }
    }
}

fn integer(rng: &mut Rng, bits: u32) -> i64 {
    let power = 1i64 << rng.u32(..bits);
    let edge = 1i64 << [7, 8, 15, 16, 31, bits - 1, bits / 2][rng.usize(..7)];
    match rng.u8(..12) {
        0..3 => rng.i64(-1..=2),
        3 | 4 => rng.i64(-9..=17),
        5 => [8, 16, 24, 31, 32, 33, 48, 56, 63, 64, 65][rng.usize(..11)],
        6 => power,
        7 => [power.wrapping_sub(1), power.wrapping_neg()][rng.usize(..2)],
        8..11 => edge.wrapping_add(rng.i64(-1..=0)).wrapping_mul([1, 1, -1][rng.usize(..3)]),
        _ => rng.i64(..),
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "anyref",
            Self::Node => "(ref null $node)",
            Self::Solid => "(ref $node)",
            _ => self.name(),
        })
    }
}

/// `(param ...) (result ...)`.
pub fn signature(params: &[Ty], results: &[Ty]) -> String {
    let list = |types: &[Ty]| types.iter().map(|ty| format!(" {ty}")).collect::<String>();
    format!("(param{}) (result{})", list(params), list(results))
}
