;; Euclid's algorithm, as a compiler writes it without optimization: every value goes through a
;; local, a debug switch is tested at run time, and a helper is never called.
(module
  (func $trace (param i32))
  (func $unused (param i32) (result i32)
    (i32.mul (local.get 0) (local.get 0)))
  (func (export "gcd") (param $a i32) (param $b i32) (result i32)
    (local $debug i32) (local $done i32) (local $rest i32) (local $result i32)
    (local.set $debug (i32.const 0))
    (block $exit
      (loop $again
        (local.set $done (i32.eq (local.get $b) (i32.const 0)))
        (br_if $exit (i32.and (local.get $done) (i32.const 1)))
        (if (local.get $debug) (then (call $trace (local.get $b))))
        (local.set $rest (i32.rem_u (local.get $a) (local.get $b)))
        (local.set $a (local.get $b))
        (local.set $b (local.get $rest))
        (br $again)))
    (local.set $result (i32.mul (local.get $a) (i32.const 1)))
    (return (local.get $result))))
