//! The prototypes of library functions, from `libc.txt`, and the formats of `printf` and `scanf`.

use crate::unit::{Kind, Signature};
use phial_ir::Type;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// What follows the named parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Nothing,
    /// What the last named one says, as a format of `printf`.
    Print,
    /// The same, for `scanf`.
    Scan,
    /// At most one integer or pointer.
    One,
    Any,
}

#[derive(Debug)]
pub(super) struct Prototype {
    pub params: Vec<Kind>,
    pub result: Option<Kind>,
    pub rest: Rest,
    pub never_returns: bool,
    /// Whether its result is its first argument.
    pub returns_first: bool,
    /// Whether it may give the program back a pointer that it is passed, or one derived from it.
    pub hands_back: bool,
}

/// The type that a letter of the table stands for.
pub(super) fn kind(letter: u8) -> Option<Kind> {
    Some(match letter.to_ascii_lowercase() {
        b'i' => Kind::Signed(Type::I32),
        b'u' => Kind::Unsigned(Type::I32),
        b'l' => Kind::Signed(Type::I64),
        b'z' => Kind::Unsigned(Type::I64),
        b'f' => Kind::Plain(Type::F32),
        b'd' => Kind::Plain(Type::F64),
        b'x' => Kind::Plain(Type::V128),
        b'p' => Kind::Pointer,
        b'c' => Kind::ConstPointer,
        b'b' => Kind::Chars,
        b's' => Kind::Text,
        b'a' => Kind::Texts,
        _ => return None,
    })
}

pub(super) fn prototype(name: &str) -> Option<&'static Prototype> {
    static TABLE: LazyLock<FxHashMap<&str, Prototype>> = LazyLock::new(|| {
        let rows = include_str!("libc.txt").lines().filter(|line| !line.starts_with('#'));
        let rows = rows.filter_map(|line| line.split_once(' '));
        let entries = |(letters, names): (&'static str, &'static str)| {
            names.split_whitespace().map(move |name| (name, Prototype::parse(letters)))
        };
        rows.flat_map(entries).collect()
    });
    TABLE.get(name)
}

/// Whether a call to `name` may come back a second time.
pub(super) fn returns_twice(name: &str) -> bool {
    matches!(name.trim_start_matches('_'), "setjmp" | "sigsetjmp" | "vfork" | "getcontext")
}

/// Whether `name` is the `long double` form of a function on `double`.
pub(super) fn returns_long_double(name: &str) -> bool {
    let plain = name.strip_suffix('l').and_then(prototype);
    name == "strtold" || plain.is_some_and(|plain| plain.result == Some(Kind::Plain(Type::F64)))
}

impl Prototype {
    fn parse(letters: &str) -> Prototype {
        let (result, params) = (letters.as_bytes()[0], &letters.as_bytes()[1..]);
        Prototype {
            params: params.iter().copied().filter_map(kind).collect(),
            result: kind(if result == b'=' { params[1] } else { result }),
            rest: match params[params.len() - 2] {
                b'%' => Rest::Print,
                b'?' => Rest::Scan,
                b'+' => Rest::One,
                b'.' => Rest::Any,
                _ => Rest::Nothing,
            },
            never_returns: result == b'!',
            returns_first: result == b'=',
            hands_back: letters.bytes().any(|letter| letter.is_ascii_uppercase()),
        }
    }

    pub fn signature(&self) -> Signature {
        Signature {
            params: self.params.clone(),
            results: self.result.into_iter().collect(),
            variadic: (self.rest != Rest::Nothing).then_some(self.params.len()),
            never_returns: self.never_returns,
        }
    }
}

/// The arguments that `format` consumes, unless it numbers them, has a `long double` or is odd.
pub(super) fn format_arguments(format: &[u8], rest: Rest) -> Option<Vec<Kind>> {
    let (mut kinds, mut bytes) = (Vec::new(), format.iter().copied());
    while bytes.any(|byte| byte == b'%') {
        let (mut is_long, mut is_skipped) = (false, false);
        let conversion = loop {
            match bytes.next()? {
                b'*' if rest == Rest::Scan => is_skipped = true,
                b'*' => kinds.push(Kind::Signed(Type::I32)),
                b'l' | b'z' | b'j' | b't' | b'q' => is_long = true,
                b'0'..=b'9' | b'.' | b'-' | b'+' | b' ' | b'#' | b'\'' | b'h' => {}
                other => break other,
            }
        };
        if conversion == b'[' && rest == Rest::Scan {
            // The first member of a set may be a bracket.
            bytes.find(|&byte| byte != b'^')?;
            bytes.find(|&byte| byte == b']')?;
        }
        let integer = if is_long { Type::I64 } else { Type::I32 };
        kinds.push(match conversion {
            b'%' => continue,
            b'm' if rest == Rest::Print => continue,
            b'$' | b'L' | b'm' => return None,
            _ if is_skipped => continue,
            b's' | b'[' if rest == Rest::Scan && !is_long => Kind::Chars,
            _ if rest == Rest::Scan => Kind::Pointer,
            b'd' | b'i' => Kind::Signed(integer),
            b'u' | b'x' | b'X' | b'o' => Kind::Unsigned(integer),
            b'c' => Kind::Signed(Type::I32),
            b'e' | b'f' | b'g' | b'a' | b'E' | b'F' | b'G' | b'A' => Kind::Plain(Type::F64),
            b's' if !is_long => Kind::Text,
            b's' | b'p' | b'n' => Kind::Pointer,
            _ => return None,
        });
    }
    Some(kinds)
}

#[test]
fn formats_give_their_arguments() {
    let letters = |text: &str| Some(text.bytes().filter_map(kind).collect::<Vec<_>>());
    assert_eq!(format_arguments(b"%% %-*.*s %lu %5.2f%c", Rest::Print), letters("iiszdi"));
    assert_eq!(format_arguments(b"%*d %[^]%] %lf", Rest::Scan), letters("bp"));
    assert_eq!(format_arguments(b"%2$s %1$d", Rest::Print), None);
    assert_eq!(format_arguments(b"%Lf", Rest::Print), None);
}

#[test]
fn no_function_has_two_prototypes() {
    let rows = include_str!("libc.txt").lines().filter(|line| !line.starts_with('#'));
    let mut names: Vec<_> = rows.flat_map(|line| line.split_whitespace().skip(1)).collect();
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}
