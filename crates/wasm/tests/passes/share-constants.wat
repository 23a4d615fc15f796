;; passes: share-constants
(module
  (func (export "f") (param $x i64) (result i64 i64 i64 i64 i64 i32 i32 i32 f64 f64 f64)
    ;; Shared, but not as a divisor.
    (i64.const 0x1122334455667788)
    (i64.const 0x1122334455667788)
    (i64.mul (local.get $x) (i64.const 0x1122334455667788))
    (i64.div_u (local.get $x) (i64.const 0x1122334455667788))
    ;; Too rare, and too short.
    (i64.const 0x2233445566778899)
    (i32.const 1000) (i32.const 1000) (i32.const 1000)
    (f64.const -nan:0x1) (f64.const -nan:0x1) (f64.const -nan:0x1)))
