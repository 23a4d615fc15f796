// One phi at the join, which is the frontier of both arms. Out of SSA there is a copy on each edge,
// and coalescing leaves none.
// $ phial ssa diamond.tac
// $ phial ssa diamond.tac --form gated
// $ phial show frontiers diamond.tac
// $ phial show dominators diamond.tac --dot
// $ phial opt diamond.tac --passes out-of-ssa
// $ phial opt diamond.tac --passes out-of-ssa,coalesce
// $ phial opt diamond.tac --passes coalesce
if (hot) fan = 9; else fan = 2
noise = fan
return noise * 3
