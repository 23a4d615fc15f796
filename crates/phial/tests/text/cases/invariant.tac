// The invariants leave the loop, and are computed only if it runs. The conditional one stays.
// $ phial opt invariant.tac --passes pre,copy-prop
// $ phial opt invariant.tac -O2
total = 0
for (i = 0; i < n; i++) {
    total += (u * v + table[0]) ^ i
    if (i == 7) print(u - v)
}
return total
