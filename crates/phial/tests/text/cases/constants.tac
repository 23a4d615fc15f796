// Constants reach their uses, and a decided branch becomes a jump. The missing label is an exit.
// $ phial opt constants.tac --passes sccp
// $ phial show lattice constants.tac
// $ phial run constants.tac
p1 = 3
q1 = 5
sum1 = p1 + q1
twice1 = sum1 * 2
if (twice1 > 10) goto Big
small1 = 1
