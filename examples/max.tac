scale = 2 * 4
m = a
if (b > a) m = b
return m * scale
