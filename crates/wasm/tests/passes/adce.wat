;; passes: adce,simplify-cfg
;; The `if` decides nothing and goes. The loop may not end and the division may trap, so they stay.
(module
  (func (export "f") (param $n i32) (local $x i32)
    (if (local.get $n)
      (then (local.set $x (i32.const 1)))
      (else (local.set $x (i32.mul (local.get $n) (local.get $n)))))
    (drop (i32.add (local.get $x) (i32.div_u (i32.const 1) (local.get $n))))
    (loop $again (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 2)))))))
