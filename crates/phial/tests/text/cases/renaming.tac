// Each use reads the nearest definition, and inputs get a version too.
// $ phial ssa renaming.tac
// $ phial ssa renaming.tac --explain
// $ phial run renaming.tac w=3 h=4
// $ phial run renaming.tac w=3
area = w * h
area = area + 1
w = area - w
side = w + h
