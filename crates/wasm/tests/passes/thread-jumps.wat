;; passes: thread-jumps,dce,simplify-cfg
;; The jump to case 2 goes straight there. The one back to case 0 still goes through the dispatcher.
(module
  (import "host" "step" (func $step (param i32) (result i32)))
  (func (export "f") (param $pc i32)
    (loop $dispatch
      (block $two (block $one (block $zero (br_table $zero $one $two (local.get $pc)))
        (if (call $step (i32.const 0)) (then (local.set $pc (i32.const 2)) (br $dispatch))))
        (if (call $step (i32.const 1)) (then (local.set $pc (i32.const 0)) (br $dispatch))))
      (drop (call $step (i32.const 2))))))
