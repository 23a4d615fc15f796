//! Where the bytes of a code section go.

use std::collections::{BTreeMap, HashMap};
use std::ops::{AddAssign, Range};

use anyhow::Result;
use wasmparser::{FunctionBody, KnownCustom, Name, Operator, Parser, Payload, TypeRef};

/// The row for what is no instruction: each body's length and declarations of locals.
const HEADERS: &str = "(headers)";

/// How often something occurs, and its bytes in all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    /// The occurrences.
    pub count: usize,
    /// Their bytes, immediates included.
    pub bytes: usize,
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

/// The code of one module.
#[derive(Default)]
pub struct Census {
    /// By opcode.
    pub opcodes: BTreeMap<&'static str, Share>,
    /// Where the body with each name lies in the module. Of bodies that share a name, the first.
    pub named: BTreeMap<String, Range<u64>>,
    /// The other bodies.
    pub unnamed: Share,
}

impl Census {
    /// Counts the code of `module`.
    pub fn of(module: &[u8]) -> Result<Self> {
        let (mut census, mut imported) = (Self::default(), 0);
        let (mut bodies, mut names) = (Vec::new(), HashMap::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    census.count(&body)?;
                    bodies.push(body.range());
                }
                Payload::CustomSection(section) => {
                    let KnownCustom::Name(section) = section.as_known() else { continue };
                    for part in section {
                        let Name::Function(map) = part? else { continue };
                        names = map
                            .map(|it| it.map(|it| (it.index, it.name)))
                            .collect::<Result<_, _>>()?;
                    }
                }
                _ => {}
            }
        }
        for (index, body) in (imported..).zip(bodies) {
            match names.get(&index).filter(|name| !census.named.contains_key(**name)) {
                Some(name) => drop(census.named.insert(name.to_string(), body)),
                None => census.unnamed += Share { count: 1, bytes: body.count() },
            }
        }
        Ok(census)
    }

    fn count(&mut self, body: &FunctionBody) -> Result<()> {
        let mut add = |name, bytes: u64| {
            *self.opcodes.entry(name).or_default() += Share { count: 1, bytes: bytes as usize };
        };
        let (mut reader, Range { start, end }) = (body.get_operators_reader()?, body.range());
        let length_bytes = u64::from((end - start).ilog2() / 7 + 1);
        add(HEADERS, length_bytes + reader.original_position() - start);
        while !reader.eof() {
            let (operator, at) = reader.read_with_offset()?;
            add(opcode(&operator), reader.original_position() - at);
        }
        Ok(())
    }
}

fn opcode(operator: &Operator) -> &'static str {
    macro_rules! name {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => stringify!($op),)*
                _ => unreachable!("the parser lists every operator that it has"),
            }
        };
    }
    wasmparser::for_each_operator!(name)
}

#[test]
fn every_byte_of_code_is_counted_and_names_skip_imports() {
    let text = r#"(module (import "a" "b" (func $imported))
        (func $f (local i64) i32.const 1 i32.const 1000 drop drop) (func))"#;
    let module = wat::parse_str(text).unwrap();
    let Census { opcodes, named, unnamed } = Census::of(&module).unwrap();
    assert_eq!(opcodes["I32Const"], Share { count: 2, bytes: 5 });
    let bytes: usize = opcodes.values().map(|it| it.bytes).sum();
    // The section starts with the number of bodies.
    assert_eq!(1 + bytes, crate::bench::sizes::code_size(&module).unwrap());
    assert_eq!(
        named.into_iter().map(|it| (it.0, it.1.count())).collect::<Vec<_>>(),
        [("f".into(), 11)]
    );
    assert_eq!(unnamed, Share { count: 1, bytes: 2 });
}
