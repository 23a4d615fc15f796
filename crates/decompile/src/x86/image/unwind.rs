//! Reads the bounds of functions from `.eh_frame`, which stripping leaves in place.

use super::{Image, Role, Unwind};
use crate::x86::Error;
use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, UnwindContext, UnwindSection, X86_64};

pub(super) fn entries(image: &Image<'_>) -> Result<Vec<Unwind>, Error> {
    let damaged = |cause| Error::Damaged(format!("its unwind table is unreadable: {cause}"));
    let (mut found, mut context) = (Vec::new(), UnwindContext::new());
    for section in image.sections.iter().filter(|section| section.role == Role::Unwind) {
        let table = EhFrame::new(&section.bytes, gimli::LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.range.start);
        let mut entries = table.entries(&bases);
        while let Some(entry) = entries.next().map_err(damaged)? {
            let CieOrFde::Fde(partial) = entry else { continue };
            let entry = partial.parse(EhFrame::cie_from_offset).map_err(damaged)?;
            let start = entry.initial_address();
            let Some(code) = image.section(start).filter(|code| code.role == Role::Code) else {
                continue;
            };
            let row = entry.unwind_info_for_address(&table, &bases, &mut context, start);
            let bare = CfaRule::RegisterAndOffset { register: X86_64::RSP, offset: 8 };
            found.push(Unwind {
                range: start..start.saturating_add(entry.len()).min(code.range.end),
                starts_bare: row.is_ok_and(|row| *row.cfa() == bare),
                has_handlers: entry.lsda().is_some(),
            });
        }
    }
    found.retain(|entry| !entry.range.is_empty());
    found.sort_by_key(|entry| entry.range.start);
    Ok(found)
}
