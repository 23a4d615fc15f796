// A cycle with two entries is split before it is gated.
// $ phial ssa irreducible.tac
// $ phial ssa irreducible.tac --form gated
if (odd) goto second
first:
n = n - 1
second:
n = n - 2
if (n > 0) goto first
return n
