// Versions never collide with the names that the text has.
// $ phial ssa collisions.tac
// $ phial run collisions.tac x=1 x1=2
x = x + x1
x1 = x1 * x
t1 = x + x1
return t1
