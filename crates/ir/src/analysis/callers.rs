//! Facts that a function inherits from those that it calls.

/// Joins each function's fact into those of its callers, until none changes. Each of `calls` is the
/// index of a caller and that of its callee.
pub fn spread_to_callers<T: Copy + PartialEq>(
    facts: &mut [T],
    calls: impl IntoIterator<Item = (usize, usize)>,
    join: impl Fn(T, T) -> T,
) {
    let mut callers = vec![Vec::new(); facts.len()];
    calls.into_iter().for_each(|(caller, callee)| callers[callee].push(caller));
    let mut pending: Vec<usize> = (0..facts.len()).collect();
    while let Some(callee) = pending.pop() {
        for &caller in &callers[callee] {
            let joined = join(facts[caller], facts[callee]);
            if std::mem::replace(&mut facts[caller], joined) != joined {
                pending.push(caller);
            }
        }
    }
}
