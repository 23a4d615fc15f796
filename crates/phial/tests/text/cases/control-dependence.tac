// A branch stays if a live statement or the edge into a live phi depends on it. So does a loop that
// may not end.
// $ phial opt control-dependence.tac --passes copy-prop,adce --explain
if (loud) print(1)
if (left) pick = u; else pick = v
while (spin) {}
return pick
