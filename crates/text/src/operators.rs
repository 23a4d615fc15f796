//! The binary operators of the text, for the lexer, the parser and the printer alike.

use phial_ir::Op;

/// Each operator's spelling and C's precedence for it; higher binds tighter.
const BINARY: &[(Op, &str, u8)] = &[
    (Op::I64Mul, "*", 10),
    (Op::WordDiv, "/", 10),
    (Op::I64RemS, "%", 10),
    (Op::I64Add, "+", 9),
    (Op::I64Sub, "-", 9),
    (Op::I64Shl, "<<", 8),
    (Op::I64ShrS, ">>", 8),
    (Op::WordLt, "<", 7),
    (Op::WordLe, "<=", 7),
    (Op::WordGt, ">", 7),
    (Op::WordGe, ">=", 7),
    (Op::WordEq, "==", 6),
    (Op::WordNe, "!=", 6),
    (Op::I64And, "&", 5),
    (Op::I64Xor, "^", 4),
    (Op::I64Or, "|", 3),
];

/// The precedence of `&&`.
pub(crate) const AND: u8 = 2;
/// The precedence of `||`.
pub(crate) const OR: u8 = 1;

/// The longest operator that `text` starts with, and its length.
pub(crate) fn leading(text: &str) -> Option<(Op, usize)> {
    let fitting = BINARY.iter().filter(|(_, symbol, _)| text.starts_with(symbol));
    fitting.map(|&(op, symbol, _)| (op, symbol.len())).max_by_key(|&(_, len)| len)
}

pub(crate) fn symbol(op: Op) -> Option<&'static str> {
    BINARY.iter().find(|row| row.0 == op).map(|row| row.1)
}

pub(crate) fn precedence(op: Op) -> u8 {
    BINARY.iter().find(|row| row.0 == op).expect("the lexer found it in this table").2
}
