// Only the aggressive form removes a branch that decides nothing.
// $ phial opt dead-branch.tac --passes dce
// $ phial opt dead-branch.tac --passes adce,simplify-cfg
if (u < v) low = u; else low = v
return u
