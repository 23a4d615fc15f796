;; Guards against: functions are merged whose callees differ only several calls down, or that take
;; references to different functions.
(module
  (type $t (func (result i32)))
  (func $a (export "a") (param i32) (result i32) (call $a1 (local.get 0)))
  (func $b (export "b") (param i32) (result i32) (call $b1 (local.get 0)))
  (func $a1 (param i32) (result i32)
    (if (result i32) (local.get 0) (then (call $a (i32.const 0))) (else (call $one))))
  (func $b1 (param i32) (result i32)
    (if (result i32) (local.get 0) (then (call $b (i32.const 0))) (else (call $two))))
  (func $one (export "one") (type $t) i32.const 1)
  (func $two (export "two") (type $t) i32.const 2)
  (func (export "ref_one") (result i32) (call_ref $t (ref.func $one)))
  (func (export "ref_two") (result i32) (call_ref $t (ref.func $two))))
(assert_return (invoke "a" (i32.const 1)) (i32.const 1))
(assert_return (invoke "b" (i32.const 1)) (i32.const 2))
(assert_return (invoke "ref_one") (i32.const 1))
(assert_return (invoke "ref_two") (i32.const 2))
