// The old count is needed after the loop. The back edge is critical and is split, and the two counts
// interfere, so coalescing keeps them apart.
// $ phial opt lost-copy.tac --passes copy-prop,out-of-ssa
// $ phial opt lost-copy.tac --passes copy-prop,out-of-ssa,coalesce
// $ phial show interference lost-copy.tac --dot
count = 1
do {
    last = count
    count = count + 1
} while (count < n)
return last
