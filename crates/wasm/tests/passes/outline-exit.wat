;; passes: outline
(module
  (import "env" "log" (func $log (param i64 i64)))
  (memory 1)
  ;; Both branches leave for one label, and `$x` is read where neither is taken. That needs two
  ;; results, which the module allows by having some.
  (func $first (export "first") (param $a i32) (result i32 i32) (local $x i32)
    (block $out
      (call $log (i64.const 0x778899aabbccddee) (i64.const 0x08899aabbccddeef))
      (br_if $out (i32.eqz (local.tee $x (i32.load (local.get $a)))))
      (call $log (i64.const 0x1122334455667788) (i64.const 0x2233445566778899))
      (call $log (i64.const 0x33445566778899aa) (i64.const 0x445566778899aabb))
      (if (i32.load (local.get $x)) (then (call $log (i64.const 1) (i64.const 2)) (br $out)))
      (call $log (i64.const 0x5566778899aabbcc) (i64.const 0x66778899aabbccdd))
      (i32.store8 (local.get $x) (local.get $x)))
    (local.get $a) (local.get $a))
  (func $second (export "second") (param $a i32) (local $x i32)
    (if (i32.eqz (local.get $a)) (then (unreachable)))
    (call $log (i64.const 0x778899aabbccddee) (i64.const 0x08899aabbccddeef))
    (br_if 0 (i32.eqz (local.tee $x (i32.load (local.get $a)))))
    (call $log (i64.const 0x1122334455667788) (i64.const 0x2233445566778899))
    (call $log (i64.const 0x33445566778899aa) (i64.const 0x445566778899aabb))
    (if (i32.load (local.get $x)) (then (call $log (i64.const 1) (i64.const 2)) (return)))
    (call $log (i64.const 0x5566778899aabbcc) (i64.const 0x66778899aabbccdd))
    (i32.store (local.get $x) (local.get $x))))
