;; passes: pack-data
(module
  (import "host" "memory" (memory $imported 1))
  (memory $own 1)
  (data $zeros (memory $imported) (i32.const 0) "\00\00")
  (data (memory $own) (i32.const 40) "c\00\00")
  (data (memory $own) (i32.const 0) "\00ax\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00b")
  (data (memory $own) (i32.const 2) "\00")
  (data $whole (memory $own) (i32.const 100) "kept")
  (data $named (memory $own) (i32.const 200) "dropped")
  (func data.drop $named))
