;; passes: merge-tails
(module
  (import "host" "log" (func $log (param i32 i32)))
  (func (export "f") (param $x i32) (param $y i32)
    (if (local.get $x)
      (then
        (call $log (i32.const 1) (local.get $x))
        (call $log (i32.const 1000) (local.get $y))
        (return)))
    (call $log (i32.const 2) (local.get $y))
    (call $log (i32.const 1000) (local.get $y))))
