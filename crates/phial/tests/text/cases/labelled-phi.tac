// Operands may be labelled, and then come in any order.
// $ phial ssa labelled-phi.tac
// $ phial run labelled-phi.tac c=1
// $ phial run labelled-phi.tac c=0
Start: if (c1) goto Right
Left:  v1 = 1
       goto Join
Right: v2 = 2
Join:  v3 = phi(Right: v2, Left: v1)
       w1 = φ([v1, Left], [7, Right])
