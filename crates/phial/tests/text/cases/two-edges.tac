// Two edges join the same blocks, and each has its own operand: the jump first.
// $ phial ssa two-edges.tac
// $ phial run two-edges.tac c=1
// $ phial run two-edges.tac c=0
// $ phial opt two-edges.tac --passes out-of-ssa
// $ phial ssa two-edges.tac --form gated
if (c1) goto both
both:
v1 = phi(10, 20)
return v1
