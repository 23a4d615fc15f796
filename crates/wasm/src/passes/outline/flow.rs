//! Finds the live locals, the cold code and the tight loops, by backward walks over structured code.
//!
//! The first walk ignores back edges. Any other path from a loop's header to a read passes the
//! header of an enclosing loop, so the second walk takes all that is live there as live here too.

use super::reader::Reader;
use super::token::{Kind, Token};

/// A set of locals. Those past the first 63 share a bit, and count as always live.
pub(super) type Locals = u64;

const REST: Locals = 1 << 63;

/// How many constructs around a write are checked for carrying its local's value past it.
const TIE_DEPTH: usize = 8;

/// The set that holds one local.
#[inline]
pub(super) fn bit(local: u16) -> Locals {
    1 << local.min(63)
}

/// A set of locals for each token of a body, in no more bytes than its locals need.
pub(super) struct LiveSets {
    bytes: Box<[u8]>,
    width: u8,
}

impl LiveSets {
    /// The locals that are live before a token.
    #[inline]
    pub fn before(&self, token: u32) -> Locals {
        let bytes = self.bytes[token as usize * usize::from(self.width)..].first_chunk();
        let word = Locals::from_le_bytes(*bytes.expect("the last set is padded"));
        word & Locals::MAX >> (Locals::BITS - 8 * u32::from(self.width)) | REST
    }
}

/// How often code may run, judged by where it can go next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heat {
    /// Every path traps or throws.
    Cold,
    Warm,
    /// In a nest of loops that makes no call, or an innermost loop that makes none on its way round.
    Tight,
}

/// What holds at a point, or at any of several.
#[derive(Clone, Copy)]
struct State {
    live: Locals,
    heat: Heat,
}

impl State {
    const DEAD_END: State = State { live: REST, heat: Heat::Cold };

    #[inline]
    fn join(self, other: State) -> State {
        State { live: self.live | other.live, heat: self.heat.max(other.heat) }
    }
}

/// A construct whose end has been passed and whose opening has not.
#[derive(Clone, Copy)]
struct Frame {
    opener: u32,
    /// Where a branch to it goes.
    label: State,
    /// After its end.
    after: State,
    /// At the starts of the arms that have been passed.
    arms: Option<State>,
    /// What the handlers around its current arm read.
    handlers: Locals,
    /// The header of the nearest loop, which may be this one.
    header: State,
}

/// The results for one body after another, in the same buffers.
#[derive(Default)]
pub(super) struct Flow {
    /// For each token: the locals that are live before it, and its heat.
    live: Vec<Locals>,
    pub heat: Vec<Heat>,
    /// The calls that the first walk found not to be cold.
    calls: Vec<usize>,
    outer: Vec<Frame>,
}

impl Flow {
    /// Analyzes a body, and sets its tokens' `tie`.
    pub fn analyze(&mut self, body: &mut Reader<'_>) {
        let Reader { tokens, targets, turns, first_loop, .. } = body;
        self.live.clear();
        self.live.resize(tokens.len(), 0);
        self.heat.clear();
        self.heat.resize(tokens.len(), Heat::Cold);
        self.calls.clear();
        if let Some(first) = *first_loop {
            self.walk::<false>(tokens, targets, first as usize);
            let is_call = |&i: &usize| tokens[i].kind == Kind::Call && self.heat[i] != Heat::Cold;
            self.calls.extend(turns.iter().map(|&i| i as usize).filter(is_call));
        }
        self.walk::<true>(tokens, targets, 1);
    }

    /// The live locals of a body that has `locals` in all.
    pub fn live_sets(&self, locals: usize) -> LiveSets {
        const WORD: usize = size_of::<Locals>();
        let width = locals.div_ceil(8).clamp(1, WORD);
        let mut bytes = vec![0; self.live.len() * width + WORD];
        for (i, set) in self.live.iter().enumerate() {
            bytes[i * width..][..WORD].copy_from_slice(&set.to_le_bytes());
        }
        LiveSets { bytes: bytes.into(), width: width as u8 }
    }

    /// One walk back to the token `first`, which takes what is live at loop headers from the one before.
    fn walk<const IS_LAST: bool>(
        &mut self,
        tokens: &mut [Token],
        targets: &[(u32, u32)],
        first: usize,
    ) {
        let (live, heat) = (&mut self.live[..tokens.len()], &mut self.heat[..tokens.len()]);
        let (calls, outer) = (&self.calls, &mut self.outer);
        let mut state = State { heat: Heat::Warm, ..State::DEAD_END };
        let mut top =
            Frame { opener: 0, label: state, after: state, arms: None, handlers: 0, header: state };
        outer.clear();
        let mut next_target = targets.len();
        live[tokens.len() - 1] = state.live;
        for i in (first..tokens.len() - 1).rev() {
            let token = tokens[i];
            match token.kind {
                kind @ (Kind::Plain | Kind::Number | Kind::Call | Kind::Get | Kind::Set) => {
                    // Most tokens come here in no order, so masks are faster than branches.
                    let local = bit(token.index);
                    let read = local & Locals::from(kind == Kind::Get).wrapping_neg();
                    let written = local & Locals::from(kind == Kind::Set).wrapping_neg();
                    state.live = state.live & !written | read | REST | top.handlers;
                    if IS_LAST && written != 0 {
                        tokens[i].tie = tie(i as u32, written, &top, outer);
                        // If a helper threw, its caller's handler would miss the write.
                        if top.handlers & written != 0 {
                            tokens[i].pops = Token::PINNED;
                        }
                    }
                }
                Kind::Abort => state = State { live: REST | top.handlers, heat: Heat::Cold },
                Kind::Br | Kind::BrIf | Kind::BrTable => {
                    if token.kind != Kind::BrIf {
                        state = State { live: REST | top.handlers, heat: Heat::Cold };
                    }
                    let depth = match token.index {
                        u16::MAX => {
                            outer.len() - outer.partition_point(|it| it.opener < token.link)
                        }
                        depth => depth.into(),
                    };
                    state = state.join(frame_at(&top, outer, depth as u32).label);
                    while next_target > 0 && targets[next_target - 1].0 >= i as u32 {
                        next_target -= 1;
                        if let (at, depth) = targets[next_target]
                            && at == i as u32
                        {
                            state = state.join(frame_at(&top, outer, depth).label);
                        }
                    }
                }
                Kind::End => {
                    let opener = token.link;
                    let mut frame = Frame { opener, label: state, after: state, arms: None, ..top };
                    match tokens[opener as usize].kind {
                        Kind::Loop => {
                            let body = &tokens[opener as usize + 1..i];
                            let last_call = calls[..calls.partition_point(|&call| call < i)].last();
                            let is_leaf = last_call.is_none_or(|&call| call < opener as usize);
                            let is_tight = !is_dispatcher(body)
                                && (IS_LAST && is_leaf
                                    || is_innermost_leaf(body, &heat[opener as usize + 1..]));
                            let heat = if is_tight { Heat::Tight } else { Heat::Warm };
                            frame.header =
                                State { live: live[opener as usize + 1] | top.header.live, heat };
                            frame.label = frame.header;
                        }
                        Kind::Try => {
                            let first = targets.partition_point(|target| target.0 < opener);
                            for &(_, depth) in targets[first..].iter().take_while(|t| t.0 == opener)
                            {
                                frame.handlers |= frame_at(&top, outer, depth).label.live;
                            }
                        }
                        _ => {}
                    }
                    outer.push(std::mem::replace(&mut top, frame));
                    state.live |= top.handlers;
                }
                Kind::Else | Kind::Catch => {
                    top.arms = Some(top.arms.map_or(state, |arms| arms.join(state)));
                    if token.kind == Kind::Catch {
                        top.handlers |= state.live;
                    }
                    state = State { live: top.after.live | top.handlers, ..top.after };
                }
                Kind::Block | Kind::Loop | Kind::If | Kind::Try => {
                    if token.kind == Kind::If {
                        state = state.join(top.arms.unwrap_or(top.after));
                    }
                    top = outer.pop().unwrap_or(top);
                    state.heat = state.heat.min(top.header.heat);
                }
            }
            (live[i], heat[i]) = (state.live, state.heat);
        }
    }
}

fn frame_at<'a>(top: &'a Frame, outer: &'a [Frame], depth: u32) -> &'a Frame {
    outer.get(outer.len() - depth as usize).unwrap_or(top)
}

/// The distance from a write at `index` to the opening of the nearest construct with an edge that
/// passes over the write while `local` is live. A distance that is too small is safe.
#[inline]
fn tie(index: u32, local: Locals, top: &Frame, outer: &[Frame]) -> u8 {
    let mut distance = 0;
    for frame in [top].into_iter().chain(outer.iter().rev()).take(TIE_DEPTH) {
        distance = index - frame.opener;
        if (frame.label.live | frame.arms.map_or(0, |arms| arms.live)) & local != 0 {
            break;
        }
    }
    distance.min(u8::MAX.into()) as u8
}

/// Whether a loop's body holds no loop, nor a call that the last walk found to be inside it.
fn is_innermost_leaf(body: &[Token], heat: &[Heat]) -> bool {
    let is_slow = |(token, &heat): (&Token, &Heat)| {
        token.kind == Kind::Loop || token.kind == Kind::Call && heat == Heat::Tight
    };
    !body.iter().zip(heat).any(is_slow)
}

/// Whether a loop's body starts by switching on a local. Such a loop stands for `goto`.
pub(super) fn is_dispatcher(body: &[Token]) -> bool {
    let mut kinds = body.iter().map(|token| token.kind).skip_while(|&kind| kind == Kind::Block);
    (kinds.next(), kinds.next()) == (Some(Kind::Get), Some(Kind::BrTable))
}
