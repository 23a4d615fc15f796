;; A component for published.mjs: an import, two nested components and four core modules, with a
;; string that crosses from one memory to another. Each module has code for phial to improve.
(component
  (import "scale" (func $scale (param "x" u32) (result u32)))

  (component $Squares
    (import "scale" (func $scale (param "x" u32) (result u32)))
    (core module $Heap
      (memory (export "memory") 1)
      (global $next (mut i32) (i32.const 1024))
      (func $unused (result i32) (i32.const 9))
      (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
        (global.get $next)
        (global.set $next (i32.add (global.get $next) (i32.mul (local.get $size) (i32.const 1))))))
    (core module $Digits
      (import "host" "unused" (func (param i32) (result i32)))
      (import "host" "scale" (func $scale (param i32) (result i32)))
      (import "heap" "memory" (memory 1))
      (import "heap" "realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
      ;; The last digit of each scaled square below n.
      (func (export "digits") (param $n i32) (result i32) (local $text i32) (local $i i32)
        (local.set $text (call $realloc (i32.const 0) (i32.const 0) (i32.const 1) (local.get $n)))
        (local.set $i (i32.sub (local.get $n) (local.get $n)))
        (loop $next
          (i32.store8 (i32.add (local.get $text) (local.get $i))
            (i32.add (i32.mul (i32.const 6) (i32.const 8))
              (i32.rem_u (call $scale (i32.mul (local.get $i) (local.get $i))) (i32.const 10))))
          (local.set $i (i32.add (local.get $i) (i32.const 1)))
          (br_if $next (i32.lt_u (local.get $i) (local.get $n))))
        (i32.store (i32.const 8) (local.get $text))
        (i32.store (i32.const 12) (local.get $n))
        (i32.const 8)))
    (core instance $heap (instantiate $Heap))
    (core func $lowered (canon lower (func $scale)))
    (core instance $digits (instantiate $Digits
      (with "heap" (instance $heap))
      (with "host" (instance (export "scale" (func $lowered)) (export "unused" (func $lowered))))))
    (func (export "digits") (param "n" u32) (result string)
      (canon lift (core func $digits "digits") (memory (core memory $heap "memory")))))

  (component $Label
    (import "digits" (func $digits (param "n" u32) (result string)))
    ;; Only the other module and the canonical ABI read this one's data.
    (core module $Buffer
      (memory (export "memory") 1)
      (data (i32.const 92) "squares ")
      (func (export "realloc") (param i32 i32 i32 i32) (result i32)
        (i32.add (i32.const 92) (i32.const 8))))
    (core module $Join
      (import "buffer" "memory" (memory 1))
      (import "squares" "digits" (func $digits (param i32 i32)))
      (func $label (result i32) (i32.shl (i32.const 1) (i32.const 3)))
      (func (export "run") (param $n i32) (result i32)
        (call $digits (local.get $n) (i32.const 0))
        (i32.store (i32.const 0) (i32.sub (i32.load (i32.const 0)) (call $label)))
        (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (call $label)))
        (i32.const 0)))
    (core instance $buffer (instantiate $Buffer))
    (core func $lowered (canon lower (func $digits)
      (memory (core memory $buffer "memory")) (realloc (core func $buffer "realloc"))))
    (core instance $join (instantiate $Join
      (with "buffer" (instance $buffer))
      (with "squares" (instance (export "digits" (func $lowered))))))
    (func (export "run") (param "n" u32) (result string)
      (canon lift (core func $join "run") (memory (core memory $buffer "memory")))))

  (instance $squares (instantiate $Squares (with "scale" (func $scale))))
  (instance $label (instantiate $Label (with "digits" (func $squares "digits"))))
  (export "run" (func $label "run")))
