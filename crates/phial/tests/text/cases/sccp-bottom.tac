// Inputs, loads and calls start at bottom, and a division by zero is not folded.
// $ phial show lattice sccp-bottom.tac --function main
// $ phial opt sccp-bottom.tac --passes sccp
// $ phial run sccp-bottom.tac n=1
func five() { return 5 }
a = n + 1
b = cell[0] + 1
c = five() + 1
zero = 0
return a + b + c + 1 / zero
