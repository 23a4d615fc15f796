;; passes: merge-identical
;; The pairs are the same and $other is not. $copy is exported, so it stays as a thunk.
(module
  (import "host" "log" (func $log (param i32)))
  (import "host" "log" (func $log_again (param i32)))
  (func $ping (export "ping") (param i32) (call $log (local.get 0)) (call $pong (local.get 0)))
  (func $pong (param i32) (if (local.get 0) (then (call $ping (i32.const 0)))))
  (func $copy (export "copy") (param i32) (call $log_again (local.get 0)) (call $back (local.get 0)))
  (func $back (param i32) (if (local.get 0) (then (call $copy (i32.const 0)))))
  (func $other (export "other") (param i32) (call $log (local.get 0)) (call $log (local.get 0))))
