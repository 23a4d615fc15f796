//! Guesses how often code runs, from its structure: a branch goes either way equally often, a loop
//! turns eight times, and a function runs as often as its callers call it.

use super::flow::{Heat, is_dispatcher};
use super::listing::{Kind, Listing, Token};
use crate::module::Module;

const TURNS: f32 = 8.0;

/// The most that a frequency can be. Beyond it, guesses are no longer in order of truth.
const MAX: f32 = 256.0;

/// How many levels of callers count for a function.
const CALL_LEVELS: usize = 3;

/// The guesses for one call of a function.
#[derive(Default)]
pub(super) struct Frequencies {
    /// From which token on each frequency holds.
    steps: Vec<(u32, f32)>,
    /// The callee and the frequency of each direct call.
    calls: Vec<(u32, f32)>,
}

/// An open construct.
struct Frame {
    kind: Kind,
    entering: f32,
    /// The branches to its end so far.
    leaving: f32,
}

impl Frequencies {
    /// `targets` pairs each `br_table` and `try_table` with the depths of its labels, in order.
    pub fn new(tokens: &[Token], mut targets: &[(u32, u32)]) -> Frequencies {
        let (mut out, mut frames, mut now) = (Frequencies::default(), Vec::<Frame>::new(), 1f32);
        let arrive = |frames: &mut [Frame], depth: u32, frequency: f32| {
            if let Some(frame) = frames.iter_mut().nth_back(depth as usize) {
                frame.leaving += frequency;
            }
        };
        for (index, token) in (0..).zip(tokens) {
            match token.kind {
                Kind::Plain | Kind::Number | Kind::Get | Kind::Set => continue,
                Kind::Call => {
                    if token.link != Token::INDIRECT && token.heat != Heat::Cold {
                        out.calls.push((token.link, now));
                    }
                    continue;
                }
                kind @ (Kind::Block | Kind::Loop | Kind::If | Kind::Try) => {
                    frames.push(Frame { kind, entering: now, leaving: 0.0 });
                    if kind == Kind::If {
                        now /= 2.0;
                    } else if kind == Kind::Loop && !is_dispatcher(&tokens[index as usize + 1..]) {
                        now = (now * TURNS).min(MAX);
                    }
                }
                Kind::Else | Kind::Catch => {
                    let Some(frame) = frames.last_mut() else { break };
                    frame.leaving += now;
                    now = if frame.kind == Kind::If { frame.entering / 2.0 } else { 0.0 };
                    frame.kind = Kind::Block;
                }
                Kind::End => {
                    let Some(Frame { kind, entering, leaving }) = frames.pop() else { break };
                    now = entering.min(match kind {
                        Kind::Loop => now,
                        Kind::If => now + leaving + entering / 2.0,
                        _ => now + leaving,
                    });
                }
                Kind::Br => arrive(&mut frames, token.index.into(), std::mem::take(&mut now)),
                Kind::BrIf => {
                    now /= 2.0;
                    arrive(&mut frames, token.index.into(), now);
                }
                Kind::BrTable => {
                    let own;
                    targets = &targets[targets.partition_point(|target| target.0 < index)..];
                    (own, targets) = targets.split_at(targets.partition_point(|t| t.0 == index));
                    let share = std::mem::take(&mut now) / own.len() as f32;
                    own.iter().for_each(|&(_, depth)| arrive(&mut frames, depth, share));
                }
                Kind::Abort => now = 0.0,
            }
            out.steps.push((index + 1, now));
        }
        out
    }

    /// Tells how often a token runs, when asked in order.
    pub fn in_order(&self) -> impl FnMut(u32) -> f32 + '_ {
        let (mut steps, mut now) = (self.steps.iter().peekable(), 1.0);
        move |token| {
            while let Some(step) = steps.next_if(|step| step.0 <= token) {
                now = step.1;
            }
            now
        }
    }
}

/// How often each function of the module runs. Any may be called once from outside.
pub(super) fn of_functions(module: &Module<'_>, listings: &[Listing]) -> Vec<f32> {
    let mut runs = vec![1f32; module.funcs.len()];
    for _ in 0..CALL_LEVELS {
        let mut next = vec![1f32; runs.len()];
        for listing in listings {
            for &(callee, frequency) in &listing.frequencies.calls {
                let total = &mut next[callee as usize];
                *total = (*total + frequency * runs[listing.func]).min(MAX);
            }
        }
        runs = next;
    }
    runs
}
