//! What each cell certainly holds, at every point of a structured layout. The cells are a function's
//! variables on the way into SSA, and its locals on the way out.
//!
//! It takes one walk: a join keeps what all its edges agree on, and the start of a loop forgets the
//! cells that the loop writes.

/// No more cells are followed at once, which bounds the work on each edge.
pub(super) const MAX_CELLS: usize = 256;

/// The cells whose contents are known, in order.
#[derive(Clone)]
pub(crate) struct Contents<T>(Vec<(u32, T)>);

impl<T: Copy + PartialEq> Contents<T> {
    fn find(&self, cell: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&cell, |&(cell, _)| cell)
    }

    pub fn get(&self, cell: u32) -> Option<T> {
        self.find(cell).ok().map(|position| self.0[position].1)
    }

    pub fn set(&mut self, cell: u32, content: T) {
        match self.find(cell) {
            Ok(position) => self.0[position].1 = content,
            Err(position) => self.0.insert(position, (cell, content)),
        }
        // Parameters and the frame's base come early, and the newest temporaries late.
        if self.0.len() > MAX_CELLS {
            self.0.remove(MAX_CELLS / 2);
        }
    }

    pub fn forget(&mut self, cell: u32) {
        self.find(cell).into_iter().for_each(|position| _ = self.0.remove(position));
    }
}

/// Gives `visit` each of `count` nodes in order, with the contents at its start, to bring up to its
/// end. `writes` pairs each cell with the nodes that write it.
pub(crate) fn follow<T: Copy + PartialEq, S: Iterator<Item = usize>>(
    count: usize,
    succs: impl Fn(usize) -> S,
    mut writes: Vec<(u32, usize)>,
    mut visit: impl FnMut(usize, &mut Contents<T>),
) {
    writes.sort_unstable();
    let loop_ends = loop_ends(count, &succs);
    let mut at_start: Vec<Option<Contents<T>>> = vec![None; count];
    for node in 0..count {
        let mut contents = at_start[node].take().unwrap_or(Contents(Vec::new()));
        if let Some(last) = loop_ends[node] {
            contents.0.retain(|&(cell, _)| {
                let next = writes.get(writes.partition_point(|&write| write < (cell, node)));
                next.is_none_or(|&write| write > (cell, last))
            });
        }
        visit(node, &mut contents);
        for succ in succs(node).filter(|&succ| node < succ && succ < count) {
            match &mut at_start[succ] {
                Some(known) => known.0.retain(|&(cell, it)| contents.get(cell) == Some(it)),
                unknown => *unknown = Some(contents.clone()),
            }
        }
    }
}

/// For each node that starts a loop, the last node of that loop and of all that start inside it.
fn loop_ends<S: Iterator<Item = usize>>(
    count: usize,
    succs: impl Fn(usize) -> S,
) -> Vec<Option<usize>> {
    let (mut ends, mut later) = (vec![None; count], Vec::<(usize, usize)>::new());
    for node in (0..count).rev() {
        succs(node)
            .filter(|&succ| succ <= node)
            .for_each(|succ| _ = ends[succ].get_or_insert(node));
        if let Some(end) = &mut ends[node] {
            while let Some((_, inner_end)) = later.pop_if(|(start, _)| *start <= *end) {
                *end = inner_end.max(*end);
            }
            later.push((node, *end));
        }
    }
    ends
}
