//! Debug information: it follows the code, and never changes it.
//!
//! Reading gives each run of instructions a [`Mark`](crate::code::Mark) with its offset in the input,
//! which the passes carry along. Once the module is written, the marks say what each section must say of the
//! new code. A module with nothing to keep gets no marks, and pays for none of this.

mod contents;
mod dwarf;
mod hints;
mod inlinings;
mod layout;
mod source_map;
mod steps;
mod watch;

pub(crate) use contents::{Contents, follow};
pub(crate) use inlinings::Inlinings;
pub(crate) use layout::Layout;
pub(crate) use watch::{Content, Site, Watch, writes_state};

use crate::code::Decoder;
use crate::module::{Custom, Module};
use crate::{Error, Optimized, Options};
use dwarf::{Damage, Dwarf};
use phial_ir::IndexKind;
use rayon::prelude::*;
use source_map::{Mapped, Mapper};
use wasm_encoder::{CustomSection, Encode, Section};

const URL_SECTION: &str = "sourceMappingURL";

/// Keeps the debug information of one input, which may hold several core modules.
pub(crate) struct Keeper<'a> {
    options: &'a Options,
    input: &'a [u8],
    mapper: Mapper<'a>,
}

/// What has been taken out of one core module, to be written again.
pub(crate) struct Kept<'m> {
    /// The offset of the module in the input.
    start: u32,
    dwarf: Option<Dwarf<'m>>,
}

impl<'a> Keeper<'a> {
    pub fn new(input: &'a [u8], options: &'a Options) -> Result<Keeper<'a>, Error> {
        let mapper = Mapper::new(options.input_source_map.as_deref(), input.len())?;
        Ok(Keeper { options, input, mapper })
    }

    fn keeps_dwarf(&self) -> bool {
        !self.options.strip_debug && !self.options.strip_dwarf
    }

    fn maps_dwarf(&self) -> bool {
        self.options.output_source_map && self.options.input_source_map.is_none()
    }

    /// Takes the sections that point into the code out of a module that has just been read from
    /// `binary`, a part of the input. Marks its bodies if any of them is to be written again.
    pub fn take<'m>(
        &self,
        module: &mut Module<'m>,
        binary: &[u8],
        warn: &mut dyn FnMut(String),
    ) -> Option<Kept<'m>> {
        let (dwarf, hints) = self.take_sections(module, warn);
        if dwarf.is_empty() && hints.is_none() && !self.options.output_source_map {
            return None;
        }
        let (layout, start) = (Layout::of(binary), self.input.element_offset(&binary[0]));
        let start = start.expect("the module is a part of the input") as u32;
        let dwarf = (!dwarf.is_empty()).then(|| Dwarf::read(&dwarf, module, layout.clone(), warn));
        let dwarf = dwarf.and_then(|dwarf| dwarf.map_err(|damage| warn(dropped(damage))).ok());
        if self.maps_dwarf() && dwarf.is_none() {
            warn("the source map is empty, as the input has neither a map nor DWARF".into());
        }
        self.mark_bodies(module, (binary, start), &layout, dwarf.as_ref(), hints.is_some());
        if let Some(Err(cause)) = hints.map(|data| hints::read(module, &layout, data)) {
            warn(format!("dropped the damaged branch hints: {cause}"));
        }
        Some(Kept { start, dwarf })
    }

    /// Gives each body its first marks. The module lies at `start` in the input.
    fn mark_bodies(
        &self,
        module: &mut Module<'_>,
        (binary, start): (&[u8], u32),
        layout: &Layout,
        dwarf: Option<&Dwarf<'_>>,
        has_hints: bool,
    ) {
        let variables = dwarf.filter(|_| self.keeps_dwarf());
        module.inlinings = Some(Inlinings::default());
        module.has_variables = variables.is_some();
        let defined = &mut module.funcs[module.imported[IndexKind::Func] as usize..];
        defined.par_iter_mut().zip(&layout.bodies).enumerate().for_each(
            |(position, (func, body))| {
                let mut changes = vec![false; body.len()];
                let mut change = |offset: u32| {
                    if body.contains(&offset) {
                        changes[(offset - body.start) as usize] = true;
                    }
                };
                let mapped = self.mapper.changes(&(start + body.start..start + body.end));
                mapped.iter().for_each(|offset| change(offset - start));
                dwarf.into_iter().for_each(|it| it.each_line_change(position, &mut change));
                variables.into_iter().for_each(|it| it.each_scope_change(position, &mut change));
                let code = &mut func.body.as_mut().expect("it is defined here").code;
                code.marks = layout::first_marks(code, binary, body, &changes, has_hints);
                if let Some(dwarf) = variables {
                    let declared: u32 =
                        Decoder::new(&code.bytes).locals().iter().map(|it| it.0).sum();
                    let params = module.types[func.ty as usize].params.len() as u32;
                    dwarf.bind(position, params + declared, &mut code.marks);
                }
            },
        );
    }

    /// Gives the DWARF that is needed and the branch hints. Drops all else that points into the code,
    /// and the names unless they are wanted.
    fn take_sections<'m>(
        &self,
        module: &mut Module<'m>,
        warn: &mut dyn FnMut(String),
    ) -> (Vec<Custom<'m>>, Option<&'m [u8]>) {
        let mut hints = None;
        let dwarf = module.customs.extract_if(.., |custom| custom.name.starts_with(".debug_"));
        let dwarf = dwarf.filter(|_| self.keeps_dwarf() || self.maps_dwarf()).collect();
        module.customs.retain(|custom| {
            if custom.name == hints::SECTION && hints.is_none() {
                hints = Some(custom.data);
                return false;
            }
            keeps_section(custom.name, self.options, warn)
        });
        (dwarf, hints)
    }

    /// Adds to the `binary` of a module the sections that were taken from it.
    pub fn restore(
        &self,
        kept: Kept<'_>,
        module: &Module<'_>,
        binary: &mut Vec<u8>,
        warn: &mut dyn FnMut(String),
    ) {
        let inlinings = module.inlinings.as_ref().expect("the bodies have marks");
        let layout = Layout::of(binary);
        let functions = layout::written(module, binary, &layout);
        let hints = hints::write(module, &functions);
        if self.options.output_source_map {
            let dwarf = kept.dwarf.as_ref().filter(|_| self.maps_dwarf());
            let (paths, by_dwarf) = dwarf.map(Dwarf::places).unzip();
            let mut places = Mapper::follow(&functions, inlinings, |at| match &by_dwarf {
                Some(place) => place(at),
                None => self.mapper.place(kept.start + at),
            });
            places.iter_mut().for_each(|(offset, _)| *offset += hints.len() as u32);
            self.mapper.add_module(kept.start, Mapped { places, paths });
        }
        // Engines want the hints before the code.
        binary.splice(layout.header as usize..layout.header as usize, hints);
        if let Some(dwarf) = kept.dwarf.filter(|_| self.keeps_dwarf())
            && let Err(damage) = dwarf.write(module, functions, layout.base, binary)
        {
            warn(dropped(damage));
        }
    }

    /// Gives the whole output its source map, and the link to it.
    pub fn finish(self, out: &mut Optimized) {
        if self.options.output_source_map {
            out.source_map = Some(self.mapper.finish(&out.bytes));
        }
        if let Some(url) = &self.options.source_map_url {
            let mut data = Vec::new();
            url.as_str().encode(&mut data);
            CustomSection { name: URL_SECTION.into(), data: data.into() }.append_to(&mut out.bytes);
        }
    }
}

/// Gives each instruction of a module that has just been read from `binary` an origin of its own.
pub(crate) fn mark_every_instruction(module: &mut Module<'_>, binary: &[u8]) {
    module.inlinings = Some(Inlinings::default());
    let defined = &mut module.funcs[module.imported[IndexKind::Func] as usize..];
    defined.par_iter_mut().zip(&Layout::of(binary).bodies).for_each(|(func, body)| {
        let code = &mut func.body.as_mut().expect("it is defined here").code;
        code.marks = layout::first_marks(code, binary, body, &vec![true; body.len()], false);
    });
}

/// Whether a custom section of a module or a component stays, if it is not one that is rewritten.
pub(crate) fn keeps_section(name: &str, options: &Options, warn: &mut dyn FnMut(String)) -> bool {
    let what = match name {
        "name" => return options.keep_names && !options.strip_debug,
        "component-name" => return !options.strip_debug,
        _ if name.starts_with(".debug_") => return !options.strip_debug && !options.strip_dwarf,
        URL_SECTION if options.source_map_url.is_some() => return false,
        URL_SECTION => "the link to the source map",
        "external_debug_info" if options.strip_dwarf => return false,
        "external_debug_info" => "the link to external DWARF",
        // Binaryen's own annotations name instructions by their offsets too.
        _ if name.starts_with("metadata.code.") || name.starts_with("binaryen.") => {
            &format!("the section `{name}`")
        }
        _ => return true,
    };
    if !options.strip_debug {
        warn(format!("dropped {what}, which would not match the optimized code"));
    }
    false
}

fn dropped(Damage(cause): Damage) -> String {
    format!("dropped DWARF debug information that cannot be rewritten: {cause}")
}
