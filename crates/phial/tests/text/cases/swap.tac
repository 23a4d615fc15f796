// Loop phis that read each other are a real swap: their copies form a cycle.
// $ phial opt swap.tac --passes out-of-ssa,coalesce --explain
// $ phial regalloc -k 3 swap.tac
// $ phial regalloc -k 4 swap.tac
// $ phial run swap.tac u=1 v=2 n=2
// $ phial run swap.tac u=1 v=2 n=3
turn:
u2 = phi(u1, v2)
v2 = phi(v1, u2)
n2 = phi(n1, n3)
n3 = n2 - 1
if (n3 > 0) goto turn
return u2 * 10 + v2
