// A call reads its arguments from anywhere, and inputs may be named like registers.
// $ phial regalloc -k 2 registers-calls.tac
// $ phial run registers-calls.tac r0=1 s=2
func mix(a, b, c) { return a * 100 + b * 10 + c }
return mix(r0 + 1, s + 1, r0 + s + 1)
