// A variable that is unset on some path gets a definition in the entry: as an input if it is read, and
// as zero if it is only yielded.
// $ phial ssa unset.tac
// $ phial run unset.tac c=1
// $ phial run unset.tac c=0 seen=5
// $ phial run unset.tac c=0
if (c) { seen = 1; flag = 1 }
print(seen)
