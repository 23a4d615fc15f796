//! Debug information: it follows the code, and never changes it.
//!
//! Reading gives each instruction a [`Mark`](crate::code::Mark) with its offset in the input, which
//! the passes carry along. Once the module is written, the marks say what each section must say of the
//! new code. A module with nothing to keep gets no marks, and pays for none of this.

mod contents;
mod hints;
mod inlinings;
mod layout;
mod source_map;
mod watch;

pub(crate) use contents::{Contents, follow};
pub(crate) use inlinings::Inlinings;
pub(crate) use watch::{Content, Site, Watch, writes_state};

use crate::module::Module;
use crate::{Error, Optimized, Options};
use layout::Layout;
use phial_ir::IndexKind;
use rayon::prelude::*;
use source_map::Mapper;
use wasm_encoder::{CustomSection, Encode, Section};

const URL_SECTION: &str = "sourceMappingURL";

/// Keeps the debug information of one input, which may hold several core modules.
pub(crate) struct Keeper<'a> {
    options: &'a Options,
    input: &'a [u8],
    mapper: Mapper<'a>,
}

/// What has been taken out of one core module, to be written again.
pub(crate) struct Kept {
    /// The offset of the module in the input.
    start: u32,
}

impl<'a> Keeper<'a> {
    pub fn new(input: &'a [u8], options: &'a Options) -> Result<Keeper<'a>, Error> {
        let mapper = Mapper::new(options.input_source_map.as_deref(), input.len())?;
        Ok(Keeper { options, input, mapper })
    }

    /// Takes the sections that point into the code out of a module that has just been read from
    /// `binary`, a part of the input. Marks its bodies if any of them is to be written again.
    pub fn take(
        &self,
        module: &mut Module<'_>,
        binary: &[u8],
        warn: &mut dyn FnMut(String),
    ) -> Option<Kept> {
        let (options, mut hints) = (self.options, None);
        module.customs.retain(|custom| {
            let what = match custom.name {
                "name" => return options.keep_names && !options.strip_debug,
                hints::SECTION if hints.is_none() => {
                    hints = Some(custom.data);
                    return false;
                }
                URL_SECTION if options.source_map_url.is_some() => return false,
                URL_SECTION => "the link to the source map",
                name if name.starts_with(".debug_") && options.strip_dwarf => return false,
                name if name.starts_with(".debug_") => "DWARF debug information",
                "external_debug_info" if options.strip_dwarf => return false,
                "external_debug_info" => "the link to external DWARF",
                name if name.starts_with("metadata.code.") => &format!("the section `{name}`"),
                // Binaryen's own annotations name instructions by their offsets too.
                name if name.starts_with("binaryen.") => &format!("the section `{name}`"),
                _ => return true,
            };
            if !options.strip_debug {
                warn(format!("dropped {what}, which would not match the optimized code"));
            }
            false
        });
        if hints.is_none() && !options.output_source_map {
            return None;
        }
        let layout = Layout::of(binary);
        module.inlinings = Some(Inlinings::default());
        let defined = &mut module.funcs[module.imported[IndexKind::Func] as usize..];
        defined.par_iter_mut().zip(&layout.bodies).for_each(|(func, body)| {
            let code = &mut func.body.as_mut().expect("it is defined here").code;
            code.marks = layout::first_marks(code, binary, body.clone());
        });
        if let Some(Err(cause)) = hints.map(|data| hints::read(module, &layout, data)) {
            warn(format!("dropped the damaged branch hints: {cause}"));
        }
        Some(Kept { start: (binary.as_ptr().addr() - self.input.as_ptr().addr()) as u32 })
    }

    /// Adds to the `binary` of a module the sections that were taken from it.
    pub fn restore(
        &mut self,
        kept: Kept,
        module: &Module<'_>,
        binary: &mut Vec<u8>,
        _: &mut dyn FnMut(String),
    ) {
        let inlinings = module.inlinings.as_ref().expect("the bodies have marks");
        let layout = Layout::of(binary);
        let functions = layout::written(module, binary, &layout);
        // Engines want the hints before the code.
        let hints = hints::write(module, &functions);
        if self.options.output_source_map {
            let place = |offset| self.mapper.place(kept.start + offset);
            let mut places = Mapper::follow(&functions, inlinings, place);
            places.iter_mut().for_each(|(offset, _)| *offset += hints.len() as u32);
            self.mapper.add_module(places);
        }
        binary.splice(layout.header as usize..layout.header as usize, hints);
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
