//! Applies to a module, before any pass, what the options say about it.

use crate::Options;
use crate::features::SECTION;
use crate::module::{Module, names_for_flags};
use crate::passes::emscripten;
use phial_ir::IndexKind;

/// A pattern in which only `*` is special: no name holds a NUL.
type Pattern = wildmatch::WildMatchPattern<'*', '\0'>;

/// Tells whether a name matches any of the patterns.
pub(crate) fn matcher(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let patterns: Vec<Pattern> = patterns.iter().map(|pattern| Pattern::new(pattern)).collect();
    move |name| patterns.iter().any(|pattern| pattern.matches(name))
}

/// `declarations` gets the bytes of the new `target_features` section, if there is one.
pub(crate) fn prepare<'a>(
    module: &mut Module<'a>,
    options: &Options,
    declarations: &'a mut Vec<Vec<u8>>,
) {
    if !options.no_inline.is_empty() {
        let (names, matches) = (names_for_flags(module), matcher(&options.no_inline));
        module.no_inline =
            module.defined(IndexKind::Func).filter(|&f| matches(&names[f])).collect();
    }
    if let Some(kind) = options.emscripten {
        emscripten::strip_metadata(module, kind);
    }
    let is_stripped = matcher(&options.strip_sections);
    module.customs.retain(|custom| !is_stripped(custom.name));

    let (disabled, added) = (options.forbidden_features(), options.added_features(module.features));
    module.features -= disabled;
    let sections = module.customs.iter_mut().filter(|custom| custom.name == SECTION);
    // A damaged section declares nothing, and stays as it is.
    let edits =
        sections.filter_map(|custom| Some((disabled.undeclare(custom.data, added).ok()?, custom)));
    let sections: Vec<_>;
    (*declarations, sections) = edits.filter(|_| !(disabled | added).is_empty()).unzip();
    sections.into_iter().zip(declarations).for_each(|(custom, data)| custom.data = data);
}
