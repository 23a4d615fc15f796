//! Lets values wait on the operand stack, beneath statements and whole blocks.
//!
//! ```text
//! call $f  local.set x            call $f
//! ...                        =>   ...
//! local.get x
//! ```
//!
//! A `local.get` can go if the value's `local.set` is in the same arm, at the same stack height, and
//! everything pushed since has been popped. The `local.set` becomes a `local.tee`, or goes too if
//! nothing else reads it. No instruction moves, so effects do not matter.

use super::{Item, Reads};
use crate::code::BlockType;
use crate::module::Module;
use phial_ir::{Function, Op, Table, Value};

/// A value that was set and could have stayed on the stack.
#[derive(Clone, Copy)]
struct Waiting {
    value: Value,
    /// The position of its `local.set`, and the height of the stack beneath it.
    item: usize,
    height: usize,
}

struct Frame {
    /// The height of the stack and the number of waiting values at its start.
    height: usize,
    waiting: usize,
    results: usize,
}

pub(super) fn keep_on_stack(
    module: &Module<'_>,
    f: &Function,
    items: &mut [Item],
    reads: &mut Reads,
) {
    let mut waiting: Vec<Waiting> = Vec::new();
    let mut places: Table<Value, u32> = f.value_table(u32::MAX);
    let mut frames = Vec::new();
    let mut frame = Frame { height: 0, waiting: 0, results: 0 };
    let mut height = 0;
    for i in 0..items.len() {
        let mut opens: Option<BlockType> = None;
        let (pops, pushes) = match items[i] {
            Item::Get(value) => {
                let place = places[value] as usize;
                if let Some(set) = waiting.get(place).copied()
                    && (set.value, set.height) == (value, height)
                    && place >= frame.waiting
                {
                    waiting.truncate(place);
                    reads[value] -= 1;
                    items[set.item] = if reads[value] == 0 { Item::Gone } else { Item::Tee(value) };
                    items[i] = Item::Gone;
                }
                (0, 1)
            }
            Item::Inst(value) => (f.args(value).len(), f[value].ty.arity()),
            Item::Invoke(call, results) => (f.args(call).len(), results as usize),
            Item::BrOn(test, _) => (1, usize::from(f[test].op != Op::BrOnNonNull)),
            Item::Tee(_) | Item::Eqz => (1, 1),
            Item::Set(_) | Item::Assign(_) | Item::Drop | Item::BrIf(_) | Item::BrTable(_) => {
                (1, 0)
            }
            Item::Block(ty)
            | Item::Loop(ty)
            | Item::Try(ty)
            | Item::TryTable(ty, _)
            | Item::If(ty) => {
                opens = Some(ty);
                (usize::from(matches!(items[i], Item::If(_))), 0)
            }
            item @ (Item::Else | Item::Catch(_) | Item::End | Item::Delegate(_)) => {
                waiting.truncate(frame.waiting);
                height = frame.height;
                let pushes = match item {
                    Item::Else | Item::Catch(None) => 0,
                    Item::Catch(Some(tag)) => module.tag_params(tag).len(),
                    _ => {
                        std::mem::replace(&mut frame, frames.pop().expect("a scope is open"))
                            .results
                    }
                };
                (0, pushes)
            }
            Item::Gone | Item::Br(_) | Item::Rethrow(_) | Item::Return | Item::Unreachable => {
                (0, 0)
            }
        };
        height -= pops;
        // What waits above a popped value would have been in its way.
        while waiting.pop_if(|set| set.height > height).is_some() {}
        if let Item::Set(value) = items[i] {
            places[value] = waiting.len() as u32;
            waiting.push(Waiting { value, item: i, height });
        }
        height += pushes;
        if let Some(ty) = opens {
            let inner =
                Frame { height, waiting: waiting.len(), results: module.signature(&ty).1.len() };
            frames.push(std::mem::replace(&mut frame, inner));
        }
    }
}
