//! Guesses how often code runs, from its structure: a branch goes either way equally often, a loop
//! turns eight times, and a function runs as often as its callers call it.

use super::flow::{Heat, is_dispatcher};
use super::reader::Reader;
use super::token::{Kind, Token};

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
    frames: Vec<Frame>,
}

/// A direct call, with its frequency for one call of the caller.
pub(super) struct Call {
    caller: u32,
    callee: u32,
    frequency: f32,
}

/// An open construct.
struct Frame {
    kind: Kind,
    entering: f32,
    /// The branches to its end so far.
    leaving: f32,
}

impl Frequencies {
    /// Guesses for the body of `caller`, and adds those of its calls that are not cold to `calls`.
    pub fn guess(&mut self, caller: u32, body: &Reader<'_>, heat: &[Heat], calls: &mut Vec<Call>) {
        let (tokens, mut targets, mut now) = (&body.tokens, &body.targets[..], 1f32);
        let Frequencies { steps, frames } = self;
        steps.clear();
        let arrive = |frames: &mut [Frame], depth: u32, frequency: f32| {
            if let Some(frame) = frames.iter_mut().nth_back(depth as usize) {
                frame.leaving += frequency;
            }
        };
        for &index in &body.turns {
            let token = &tokens[index as usize];
            match token.kind {
                Kind::Plain | Kind::Number | Kind::Get | Kind::Set => continue,
                Kind::Call => {
                    if token.link != Token::INDIRECT && heat[index as usize] != Heat::Cold {
                        calls.push(Call { caller, callee: token.link, frequency: now });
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
                Kind::Br => arrive(frames, token.index.into(), std::mem::take(&mut now)),
                Kind::BrIf => {
                    now /= 2.0;
                    arrive(frames, token.index.into(), now);
                }
                Kind::BrTable => {
                    let own;
                    targets = &targets[targets.partition_point(|target| target.0 < index)..];
                    (own, targets) = targets.split_at(targets.partition_point(|t| t.0 == index));
                    let share = std::mem::take(&mut now) / own.len() as f32;
                    own.iter().for_each(|&(_, depth)| arrive(frames, depth, share));
                }
                Kind::Abort => now = 0.0,
            }
            steps.push((index + 1, now));
        }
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

/// How often each of `count` functions runs. Any may be called once from outside.
pub(super) fn of_functions<'a>(
    count: usize,
    calls: impl Iterator<Item = &'a Call> + Clone,
) -> Vec<f32> {
    let mut runs = vec![1f32; count];
    for _ in 0..CALL_LEVELS {
        let mut next = vec![1f32; count];
        calls.clone().for_each(|call| {
            let total = &mut next[call.callee as usize];
            *total = (*total + call.frequency * runs[call.caller as usize]).min(MAX);
        });
        runs = next;
    }
    runs
}
