//! Divides an object or a frame area into members, by its labels and by the addresses in use.
//!
//! Where one member ends is a guess, so nothing depends on it. A scalar is a member of one struct
//! that keeps the whole layout; an array is reached through a pointer made from that whole struct,
//! and may be indexed past its guessed end.

use super::classes::{Class, Classes, Field};
use super::infer::{Usage, Usages};
use super::shapes::Shapes;
use super::strings::{Literal, text_in};
use super::ty::{Int, Pointee, Ty};
use crate::unit::Object;
use rustc_hash::FxHashMap;

/// A part of an object or an area.
#[derive(Clone, Debug)]
pub(super) struct Member<F = Form> {
    /// Empty until it is named, unless it has a label.
    pub name: String,
    pub offset: u32,
    pub size: u32,
    pub form: F,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Scalar(Ty),
    Array(Pointee),
}

/// A [`Form`] before the types are chosen.
#[derive(Clone, Copy)]
pub(super) enum Draft {
    Scalar(Field),
    Array(Option<Class>),
}

/// The members of an object or an area, in order and disjoint.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    pub name: String,
    pub size: u32,
    pub align: u32,
    pub members: Vec<Member>,
    /// Its one member fills it, and is declared as a variable of its own.
    pub is_plain: bool,
    pub is_thread_local: bool,
    /// The offsets that are written as string literals.
    pub literals: FxHashMap<i32, Literal>,
}

/// Finds the members. A frame is given as an object with no contents.
pub(super) fn divide(
    object: &Object,
    usages: &Usages,
    literals: &FxHashMap<i32, Literal>,
    is_frame: bool,
    classes: &mut Classes,
) -> Vec<Member<Draft>> {
    let labelled = object.labels.iter().map(|label| (label.offset, Some(label)));
    let is_member = |&(&offset, usage): &(&i32, &Usage)| {
        (usage.direct.is_some() || usage.is_taken() && !literals.contains_key(&offset))
            && (offset as u32) < object.size
            && object.label_at(offset as u32).is_none()
    };
    let unnamed = usages.iter().filter(is_member).map(|(&offset, _)| (offset as u32, None));
    let mut starts: Vec<_> = labelled.chain(unnamed).collect();
    starts.sort_by_key(|start| start.0);

    let mut members = Vec::<Member<Draft>>::new();
    let mut open = None;
    for (offset, label) in starts {
        let usage = usages.get(&(offset as i32));
        let direct = usage.and_then(|usage| usage.direct);
        if let (Some(last), None, Some(usage)) = (members.last_mut(), label, usage) {
            let overlaps =
                matches!(last.form, Draft::Scalar(_)) && offset < last.offset + last.size;
            // What a function only fills in, or only reads back, belongs to what it lent out.
            let is_lent = is_frame && !usage.is_taken() && !(usage.is_loaded && usage.is_stored);
            if let (true, Some(class), Some(field)) = (overlaps || is_lent, open, direct) {
                let content = classes.access(class, (offset - last.offset).into(), field.cell);
                classes.unify(content, field.content);
                classes[class].is_filled = true;
                last.form = Draft::Array(Some(class));
                continue;
            }
            if overlaps {
                continue;
            }
        }
        let room = label.map_or(object.next_label(offset), |label| offset + label.size) - offset;
        let is_scalar = |field: &Field| {
            let (usage, size) = (usage.expect("it is accessed"), field.cell.size());
            let facts = &classes[usage.class];
            let is_alone = facts.stride == 0 && facts.fields.len() == 1 && !facts.is_text;
            let is_pointer = field.cell == Ty::U64 && object.pointer_at(offset).is_some();
            let fits = if label.is_some() { size == room } else { size <= room };
            fits && (size == room || !usage.is_taken() || is_alone && field.cell != Ty::Vector)
                && (is_pointer || object.pointers_in(offset..offset + size).is_empty())
        };
        let (form, size) = match direct.filter(is_scalar) {
            Some(field) => (Draft::Scalar(field), field.cell.size()),
            None => (Draft::Array(usage.map(|usage| usage.class)), room),
        };
        if let (Draft::Scalar(field), Some(_)) = (form, object.pointer_at(offset)) {
            classes[field.content].is_pointer = true;
        }
        open = usage.filter(|usage| usage.is_taken() && label.is_none()).map(|usage| usage.class);
        let name = label.map_or(String::new(), |label| label.name.clone());
        members.push(Member { name, offset, size, form });
    }
    let mut end = object.size;
    for member in members.iter_mut().rev() {
        let is_sole = member.offset == 0 && end == object.size && member.size < end;
        if let (Draft::Scalar(_), true, Some(usage)) =
            (member.form, is_sole && is_frame, usages.get(&0))
        {
            member.form = Draft::Array(Some(usage.class));
        }
        if matches!(member.form, Draft::Array(_)) && member.name.is_empty() {
            member.size = end - member.offset;
            let text = text_in(object, member.offset as i32).filter(|text| text.len() > 3);
            member.size = text.map_or(member.size, |text| member.size.min(text.len() as u32 + 1));
        }
        end = member.offset;
    }
    members
}

impl Layout {
    /// Gives the members their types.
    pub fn new(object: &Object, drafts: Vec<Member<Draft>>, shapes: &mut Shapes<'_>) -> Layout {
        let typed = |Member { name, offset, size, form }| {
            let form = match form {
                Draft::Scalar(field) => Form::Scalar(shapes.of_field(field)),
                Draft::Array(class) => {
                    Form::Array(match class.map(|class| shapes.pointee(class)) {
                        None | Some(Pointee::Void) if object.pointer_at(offset).is_some() => {
                            Pointee::Pointer
                        }
                        None | Some(Pointee::Void) => Pointee::Int(Int::CHAR),
                        Some(pointee) => pointee,
                    })
                }
            };
            Member { name, offset, size, form }
        };
        let (size, align, is_thread_local) = (object.size, object.align, object.is_thread_local);
        let members = drafts.into_iter().map(typed).collect();
        Layout { size, align, members, is_thread_local, ..Layout::default() }
    }

    /// The member that holds a byte, or the array that ends just before the end of it all.
    pub fn member_at(&self, offset: i32) -> Option<&Member> {
        let offset = u32::try_from(offset).ok()?;
        let member = self.members[..self.members.partition_point(|m| m.offset <= offset)].last()?;
        let end = member.offset + member.size;
        (offset < end || (offset == end && end == self.size)).then_some(member)
    }
}
