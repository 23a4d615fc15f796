// Phis that cross values from outside need no temporary, as all four names differ.
// $ phial opt crossed-phis.tac --passes out-of-ssa
// $ phial run crossed-phis.tac c=1 u=1 v=2
// $ phial run crossed-phis.tac c=0 u=1 v=2
if (c1) goto join
print(0)
join:
u2 = phi(u1, v1)
v2 = phi(v1, u1)
return u2 * 10 + v2
