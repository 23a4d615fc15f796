// The last product is of a phi, and one edge has it under another name.
// $ phial opt redundancy-through-phi.tac --passes pre
if (c) { w = u + 1; print(w * 3) } else w = v + 2
return w * 3
