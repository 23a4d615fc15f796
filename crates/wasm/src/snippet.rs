//! The functions that phial adds to a module, written in the text format.

use crate::code::Code;
use crate::module::Module;
use phial_ir::{IndexKind, Type};
use wasmparser::{Parser, Payload};
use wast::parser::{ParseBuffer, parse};

impl Module<'_> {
    /// Defines a function from the text of its locals and instructions, in which the module's
    /// definitions go by their indices.
    pub fn add_snippet(
        &mut self,
        name: &str,
        params: &[(&str, Type)],
        results: &[Type],
        text: &str,
    ) -> u32 {
        let head: String = params.iter().map(|(name, ty)| format!("(param {name} {ty})")).collect();
        let text = format!("(func {head} {text})");
        let assemble = || parse::<wast::Wat<'_>>(&ParseBuffer::new(&text)?)?.encode();
        let binary = assemble().expect("a snippet is well formed");
        let code = Parser::new(0).parse_all(&binary).find_map(|payload| match payload {
            Ok(Payload::CodeSectionEntry(body)) => Some(Code::recode(body.as_bytes(), true)),
            _ => None,
        });
        let params: Vec<Type> = params.iter().map(|&(_, ty)| ty).collect();
        let ty = self.intern_func_type(&params, results);
        let func = self.add_func(ty, code.expect("a snippet is a function"));
        self.added_names[IndexKind::Func].insert(func, name.into());
        func
    }
}
