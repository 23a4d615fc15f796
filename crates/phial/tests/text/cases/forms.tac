// `local` never leaves a block, and `early` is dead at the last join.
// $ phial show names forms.tac
// $ phial ssa forms.tac --form minimal
// $ phial ssa forms.tac --form semi-pruned
// $ phial ssa forms.tac --form pruned --explain
early = n
if (c) {
    local = early + 1
    early = local * 2
    result = early
} else {
    local = early - 1
    result = local
}
return result
