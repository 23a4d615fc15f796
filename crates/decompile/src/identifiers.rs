//! Turns the input's names into C identifiers that are all different.

use rustc_hash::FxHashMap;

/// C's keywords, the macros that compilers define unasked, and the names that the writer uses.
const RESERVED: &str = "alignas alignof asm auto bool break case char const constexpr continue \
    default do double else enum extern false float for goto if inline int long nullptr register \
    restrict return short signed sizeof static static_assert struct switch thread_local true \
    typedef typeof typeof_unqual union unsigned void volatile while _Alignas _Alignof _Atomic \
    _Bool _Complex _Generic _Noreturn _Pragma _Static_assert _Thread_local linux unix i386 NULL \
    i8 u8 i16 u16 i32 u32 i64 u64 f32 f64 v128 ptr str LOOSE RECORD memory frame va_start \
    I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 V128";

/// Mangled names can run to kilobytes.
const MAX_LENGTH: usize = 80;

/// The identifiers that are taken.
#[derive(Clone, Debug)]
pub struct Identifiers {
    /// Each with the last number that was tried after it.
    taken: FxHashMap<String, u32>,
}

impl Default for Identifiers {
    fn default() -> Identifiers {
        let reserved = RESERVED.split_whitespace().chain(crate::runtime::names());
        Identifiers { taken: reserved.map(|word| (word.into(), 1)).collect() }
    }
}

impl Identifiers {
    /// Takes the free identifier that is most like `name`.
    pub fn claim(&mut self, name: &str) -> String {
        let stem =
            sanitize(name) + if is_predefined(name) && !name.ends_with("_1") { "_1" } else { "" };
        let mut name = stem.clone();
        while self.contains(&name) {
            let last = self.taken.entry(stem.clone()).or_insert(1);
            *last += 1;
            name = format!("{stem}_{last}");
        }
        self.taken.insert(name.clone(), 1);
        name
    }

    /// Whether `name` is taken.
    pub fn contains(&self, name: &str) -> bool {
        self.taken.contains_key(name)
    }
}

/// Whether a name has the form of a compiler's own macros and types.
fn is_predefined(name: &str) -> bool {
    (name.starts_with("__") && name.ends_with("__"))
        || ["_Float", "_Decimal", "__int128", "__uint128", "__float"]
            .iter()
            .any(|it| name.starts_with(it))
}

/// `name` with one underscore for each run of characters that an identifier cannot hold.
pub(crate) fn sanitize(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    name.truncate(MAX_LENGTH);
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    name
}

#[test]
fn names_become_distinct_identifiers() {
    let mut names = Identifiers::default();
    let claimed = ["a::b<*/>", "a_b", "int", "7up", "", "__LINE__"].map(|name| names.claim(name));
    assert_eq!(claimed, ["a_b", "a_b_2", "int_2", "_7up", "_", "__LINE___1"]);
}
