// The text starts with a loop header, whose phi needs an edge for the way in.
// $ phial ssa entry-loop.tac
// $ phial run entry-loop.tac n=100
top:
n = n / 2
if (n > 9) goto top
return n
