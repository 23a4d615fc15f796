;; passes: summarize,gvn,pre
;; Another thread may grow a shared memory, so each loop must ask for its size every time.
(module
  (memory 1 2 shared)
  (func $size (result i32) memory.size)
  (func $wait (loop (br_if 0 (i32.eq (memory.size) (i32.const 1)))))
  (func $wait_by_call (loop (br_if 0 (i32.eq (call $size) (i32.const 1))))))
