// A load is keyed by its array and by the state of memory.
// $ phial opt value-numbering-memory.tac --passes gvn
print(a[i])
print(a[i])
print(b[i])
a[j] = 7
print(a[i])
print(a[j])
return 0
