// A phi of 3 and an edge that never runs is 3, also round a loop.
// $ phial opt sccp-dead-edge.tac --passes sccp --explain
// $ phial show lattice sccp-dead-edge.tac
v = 3
while (n > 0) {
    if (v != 3) v = 7
    n = n - 1
}
return v
