half = n / 2
if (half * 2 != n) goto Odd
parts[half] = 2
