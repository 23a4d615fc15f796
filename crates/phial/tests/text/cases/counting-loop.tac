// The counter gets a phi in the header, and the bound gets none. A loop needs mu and eta.
// $ phial ssa counting-loop.tac
// $ phial ssa counting-loop.tac --form gated --explain
// $ phial show liveness counting-loop.tac
// $ phial show liveness counting-loop.tac --ssa
// $ phial show def-use counting-loop.tac
// $ phial show interference counting-loop.tac
// $ phial run counting-loop.tac limit=4
k = 0
again:
if (k >= limit) goto out
k = k + 1
goto again
out:
