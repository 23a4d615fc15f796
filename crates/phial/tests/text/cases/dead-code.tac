// An unused sum goes. A division that may fail stays.
// $ phial opt dead-code.tac --passes dce --explain
waste = u + v
risky = u / v
safe = u / 2
kept = u * v
return kept
