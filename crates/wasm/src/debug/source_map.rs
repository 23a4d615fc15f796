//! Source maps. One for Wasm has a single generated line, whose columns are offsets in the file.

use super::Inlinings;
use super::layout::Written;
use super::steps::Steps;
use crate::Error;
use oxc_sourcemap::{SourceMap, Token};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use wasmparser::{Parser, Payload};

/// A place in the sources: the number of a file, a line and a column from 0, and the number of a name.
pub(super) type Place = (u32, u32, u32, Option<u32>);

/// The output's source map, in the making.
pub(super) struct Mapper<'a> {
    /// The input's map, or an empty one.
    map: SourceMap<'a>,
    input: Vec<Token>,
    steps: Steps,
    /// The core modules that are done, by their offsets in the input.
    modules: Mutex<BTreeMap<u32, Mapped>>,
}

/// The places of one core module.
pub(super) struct Mapped {
    /// From which offset in it on, each place holds.
    pub places: Vec<(u32, Option<Place>)>,
    /// The files that they name, unless those are the input map's.
    pub paths: Option<Vec<String>>,
}

impl<'a> Mapper<'a> {
    /// Starts from the map for an input of `size` bytes, if it has one.
    pub fn new(json: Option<&'a str>, size: usize) -> Result<Mapper<'a>, Error> {
        let parse =
            |json: &'a str| SourceMap::from_json_string(json.trim_start_matches('\u{feff}'));
        let map = json.map(parse).transpose();
        let map = map.map_err(|error| Error::SourceMap(format!("is damaged: {error}")))?;
        let map = map.unwrap_or_default();
        let mut input: Vec<Token> = map.get_tokens().collect();
        input.sort_by_key(|token| (token.get_dst_line(), token.get_dst_col()));
        match input.last().map(|last| (last.get_dst_line(), last.get_dst_col())) {
            Some((1.., _)) => {
                Err(Error::SourceMap("has several generated lines, so it is not for Wasm".into()))
            }
            Some((_, offset)) if offset as usize > size => Err(Error::SourceMap(format!(
                "names offset {offset:#x}, past the end of the input, so it is for another file"
            ))),
            _ => {
                let steps = Steps::new(input.iter().map(Token::get_dst_col), size);
                Ok(Mapper { map, input, steps, modules: Mutex::default() })
            }
        }
    }

    /// The place that the input's map gives to an offset in the input.
    pub fn place(&self, offset: u32) -> Option<Place> {
        let token = &self.input[self.steps.find(offset)?];
        Some((
            token.get_source_id()?,
            token.get_src_line(),
            token.get_src_col(),
            token.get_name_id(),
        ))
    }

    /// The offsets in a range of the input where the place changes.
    pub fn changes(&self, range: &Range<u32>) -> &[u32] {
        self.steps.within(range)
    }

    /// The places of one module's code, given `place` for an offset in its input.
    pub fn follow(
        functions: &[Written<'_>],
        inlinings: &Inlinings,
        place: impl Fn(u32) -> Option<Place> + Sync,
    ) -> Vec<(u32, Option<Place>)> {
        let follow = |function: &Written<'_>| {
            let spans = function.spans.iter().map(|(bytes, mark)| {
                (bytes.start, inlinings.trail(mark.origin).last().and_then(|&own| place(own)))
            });
            let mut places: Vec<_> = spans.chain([(function.body.end, None)]).collect();
            places.dedup_by_key(|&mut (_, place)| place);
            places
        };
        functions.par_iter().flat_map_iter(follow).collect()
    }

    /// Takes the places of the core module that started at an offset of the input.
    pub fn add_module(&self, start: u32, mapped: Mapped) {
        self.modules.lock().unwrap_or_else(PoisonError::into_inner).insert(start, mapped);
    }

    /// The JSON text of the map for `output`, which holds those modules in the same order.
    pub fn finish(self, output: &[u8]) -> String {
        let start = |payload| match payload {
            Payload::Version { encoding: wasmparser::Encoding::Module, range, .. } => {
                Some(range.start)
            }
            _ => None,
        };
        let starts = Parser::new(0).parse_all(output).map_while(Result::ok).filter_map(start);
        let mut sources = FxHashMap::default();
        let modules = self.modules.into_inner().unwrap_or_else(PoisonError::into_inner);
        let tokens = starts.zip(modules.into_values()).flat_map(|(start, mapped)| {
            let places = mapped.numbered(&mut sources);
            places.into_iter().map(move |(offset, place)| match (start as u32 + offset, place) {
                (at, Some((file, line, column, name))) => {
                    Token::new(0, at, line, column, Some(file), name)
                }
                (at, None) => Token::unmapped(0, at),
            })
        });
        let mut map = self.map;
        // Scopes speak of the old code, and so does an id.
        map.clear_scope_info();
        let mut parts = map.into_parts();
        (parts.tokens, parts.token_chunks, parts.debug_id) =
            (tokens.collect(), None, None::<Cow<str>>);
        let mut sources = Vec::from_iter(sources);
        sources.sort_unstable_by_key(|&(_, number)| number);
        parts.sources.extend(sources.into_iter().map(|(path, _)| Some(path.into())));
        names_after_sources(SourceMap::from_parts(parts).to_json_string())
    }
}

/// Binaryen 121's tools, which may read the map next, find its fields only in that order.
fn names_after_sources(json: String) -> String {
    // Inside a string a quote is escaped, so these can only be the keys.
    match [r#""names":["#, r#""sources":["#, r#""mappings":""#].map(|key| json.find(key)) {
        [Some(names), Some(sources), Some(mappings)] if names < sources && sources < mappings => {
            let (head, tail) = (&json[..names], &json[mappings..]);
            [head, &json[sources..mappings], &json[names..sources], tail].concat()
        }
        _ => json,
    }
}

impl Mapped {
    /// The places without repeats, and with any files of their own numbered as in `sources`.
    fn numbered(self, sources: &mut FxHashMap<String, u32>) -> Vec<(u32, Option<Place>)> {
        let Mapped { mut places, paths } = self;
        if let Some(paths) = paths {
            let number = |path| {
                let next = sources.len() as u32;
                *sources.entry(path).or_insert(next)
            };
            let numbers: Vec<u32> = paths.into_iter().map(number).collect();
            places.iter_mut().flat_map(|it| &mut it.1).for_each(|it| it.0 = numbers[it.0 as usize]);
        }
        places.dedup_by_key(|&mut (_, place)| place);
        places
    }
}

#[test]
fn the_fields_come_in_the_order_that_binaryen_reads() {
    let json = r#"{"version":3,"sources":["\"names\":["],"names":["sources"],"mappings":""}"#;
    assert_eq!(Mapper::new(Some(json), 8).unwrap().finish(b"\0asm\x01\0\0\0"), json);
}
