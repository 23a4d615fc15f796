;; passes: sccp,simplify-cfg,dce
;; $x is 1 only if the branch that changes it never runs, which it does not while $x is 1.
(module
  (func (export "f") (param $n i32) (result i32) (local $x i32)
    (local.set $x (i32.const 1))
    (loop $again
      (if (i32.ne (local.get $x) (i32.const 1)) (then (local.set $x (i32.const 2))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (local.get $x)))))
    (local.get $x)))
