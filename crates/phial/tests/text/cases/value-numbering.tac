// A sum is reused in its block and in a dominated one, but not in a sibling or after the join.
// $ phial opt value-numbering.tac --passes gvn
// $ phial show values value-numbering.tac
first = u + v
second = v + u
if (c) {
    print(u + v)
    print(u * v)
} else print(u * v)
print(u * v)
return second * 2
