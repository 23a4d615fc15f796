// With three registers, what the loop uses keeps its register and the rest is spilled.
// $ phial regalloc -k 3 registers.tac --explain
// $ phial regalloc -k 5 registers.tac
before = n * n
other = n + 7
total = 0
while (n > 0) {
    total = total + n * 2
    n = n - 1
}
return total + before + other
