// The sum is added to the arm that lacks it. The division may fail, so it stays, and the product is not
// computed on every path, so it stays too.
// $ phial opt partial-redundancy.tac --passes pre --explain
if (c) {
    print(u + v)
    print(u / v)
    print(u * v)
}
sum = u + v
quotient = u / v
if (d) print(u * v)
return sum + quotient
