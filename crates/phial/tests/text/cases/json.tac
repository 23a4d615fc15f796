// Every table has a form for programs.
// $ phial show cfg json.tac --json
// $ phial show liveness json.tac --dot
while (n) n--
