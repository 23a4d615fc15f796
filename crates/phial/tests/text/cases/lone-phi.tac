// A fragment that starts with a phi gets an input that says which edge is taken.
// $ phial ssa lone-phi.tac
// $ phial run lone-phi.tac edge=2 u2=3 v2=4
// $ phial run lone-phi.tac
Join:
u3 = phi(u1, u2)
v3 = phi(v1, v2)
w1 = u3 * v3
