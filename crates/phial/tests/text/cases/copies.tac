// Copies stay until copy-prop. Pruning keeps a live phi of one value, which copy-prop removes.
// $ phial ssa copies.tac
// $ phial opt copies.tac --passes dce
// $ phial opt copies.tac --passes copy-prop
base1 = n1 + 1
alias1 = base1
if (c1) print(alias1)
same1 = phi(base1, base1)
return same1 + alias1
