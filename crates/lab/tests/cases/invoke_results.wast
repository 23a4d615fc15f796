;; Guards against: a block that calls inside a try is merged upwards, away from the block that takes
;; the call's several results.
(module
  (tag $t)
  (func $pair (export "pair") (param i32) (result i32 i64)
    (if (i32.eqz (local.get 0)) (then (throw $t)))
    (if (i32.eq (local.get 0) (i32.const 1000)) (then (return (i32.const 1000000) (i64.const 1000000))))
    (local.get 0) (i64.const 7))
  (func (export "run") (param $x i32) (result i32)
    (block $caught
      (try_table (catch_all $caught)
        (block $skip
          (if (i32.eq (local.get $x) (i32.const 5)) (then (br $skip)))
          (return (i32.const 1)))
        (return (i32.add (i32.wrap_i64 (call $pair (local.get $x)))))))
    (i32.const 2)))
(assert_return (invoke "run" (i32.const 5)) (i32.const 12))
(assert_return (invoke "run" (i32.const 4)) (i32.const 1))
