// A predecessor that nothing reaches goes first, and gives the phi no operand.
// $ phial show cfg unreachable.tac
// $ phial show dominators unreachable.tac
// $ phial ssa unreachable.tac
v = 1
if (c) goto join
v = 2
goto join
v = 3
join:
return v
