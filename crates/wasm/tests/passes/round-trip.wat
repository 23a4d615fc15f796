;; passes: none
(module
  (import "host" "get" (func $get (result i32)))
  (import "host" "put" (func $put (param i32 i32)))
  (memory 1)
  ;; A phi becomes the result of an `if`, and $a waits beneath it.
  (func (export "result") (param $a i32) (local $x i32)
    (if (call $get) (then (local.set $x (call $get))) (else (local.set $x (i32.const 3))))
    (call $put (local.get $a) (local.get $x)))
  ;; A swap goes through the stack, with no third local.
  (func (export "swap") (param $a i32) (param $b i32) (local $t i32)
    (loop $again
      (call $put (local.get $a) (local.get $b))
      (local.set $t (local.get $a)) (local.set $a (local.get $b)) (local.set $b (local.get $t))
      (br $again)))
  ;; The load cannot pass the call, so its value waits, and takes its conversion in.
  (func (export "wait") (param $p i32) (result i64) (local $v i32)
    (local.set $v (i32.load8_u (local.get $p)))
    (call $put (local.get $p) (i32.const 0))
    (i64.extend_i32_u (local.get $v))))
