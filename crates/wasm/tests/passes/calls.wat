;; passes: summarize,trim-signatures,inline,gvn,dce,simplify-cfg
;; $next is inlined. $mix loses its constant and its unused parameter, and being pure is called once
;; for $x. Nothing follows the call of $fail.
(module
  (import "host" "abort" (func $abort (param i32 i32 i32)))
  (func $next (param $x i32) (result i32) (i32.add (local.get $x) (i32.const 1)))
  (func $mix (param $x i32) (param $shift i32) (param $unused i32) (result i32)
    (i32.xor (i32.mul (local.get $x) (i32.const 0x45d9f3b))
      (i32.rotl (i32.mul (local.get $x) (i32.const 0x119de1f3)) (local.get $shift))))
  (func $fail (export "fail") (call $abort (i32.const 1000) (i32.const 2000) (i32.const 3000)) unreachable)
  (func (export "f") (param $x i32) (result i32)
    (if (i32.eqz (local.get $x)) (then (call $fail) (return (i32.const 99))))
    (i32.add
      (i32.mul (call $mix (local.get $x) (i32.const 5) (i32.const 0)) (call $mix (local.get $x) (i32.const 5) (i32.const 1)))
      (call $mix (call $next (local.get $x)) (i32.const 5) (local.get $x)))))
