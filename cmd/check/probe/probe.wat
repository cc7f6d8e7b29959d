;; The probe for the wasm tier, as a WASI preview 1 command. probe.h says what it does.
;;
;; Memory: results and an iovec from 0, digits below 128, argv at 128, a buffer at 256, the
;; arguments' text at 1024, the variables' addresses at 32768 and their text at 65536.
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get"
    (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get"
    (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_close" (func $fd_close (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
  (memory (export "memory") 64)

  (global $argument (mut i32) (i32.const 0))
  (global $length (mut i32) (i32.const 0))
  (global $folder (mut i32) (i32.const 3))

  (func $refused (call $proc_exit (i32.const 3)))

  (func $iovec (param $at i32) (param $length i32) (result i32)
    (i32.store (i32.const 16) (local.get $at))
    (i32.store (i32.const 20) (local.get $length))
    (i32.const 16))

  (func $print (param $at i32) (param $length i32)
    (drop (call $fd_write (i32.const 1) (call $iovec (local.get $at) (local.get $length))
      (i32.const 1) (i32.const 0))))

  (func $microseconds (result i64)
    (drop (call $clock_time_get (i32.const 1) (i64.const 1) (i32.const 8)))
    (i64.div_u (i64.load (i32.const 8)) (i64.const 1000)))

  (func $print_time_since (param $began i64) (local $left i64) (local $at i32)
    (local.set $left (i64.sub (call $microseconds) (local.get $began)))
    (local.set $at (i32.const 128))
    (loop $digit
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i64.store8 (local.get $at) (i64.add (i64.rem_u (local.get $left) (i64.const 10)) (i64.const 48)))
      (br_if $digit (i64.ne (local.tee $left (i64.div_u (local.get $left) (i64.const 10))) (i64.const 0))))
    (call $print (local.get $at) (i32.sub (i32.const 128) (local.get $at))))

  ;; Tries the absolute path from each preopened folder in turn, one of which is "/".
  (func $open (param $flags i32) (param $rights i64) (result i32)
    (loop $next
      (if (call $path_open (global.get $folder) (i32.const 1)
            (i32.add (global.get $argument) (i32.const 1)) (i32.sub (global.get $length) (i32.const 1))
            (local.get $flags) (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 0))
        (then
          (global.set $folder (i32.add (global.get $folder) (i32.const 1)))
          (br_if $next (i32.lt_u (global.get $folder) (i32.const 16)))
          (call $refused))))
    (i32.load (i32.const 0)))

  ;; Reads the file into the buffer, and returns the length.
  (func $read (result i32) (local $file i32)
    (local.set $file (call $open (i32.const 0) (i64.const 2)))
    (if (call $fd_read (local.get $file) (call $iovec (i32.const 256) (i32.const 256))
          (i32.const 1) (i32.const 0))
      (then (call $refused)))
    (drop (call $fd_close (local.get $file)))
    (i32.load (i32.const 0)))

  (func $variables
    (drop (call $environ_sizes_get (i32.const 0) (i32.const 4)))
    (drop (call $environ_get (i32.const 32768) (i32.const 65536)))
    (call $print_lines (i32.const 65536) (i32.load (i32.const 4))))

  ;; Prints strings that each end in a NUL.
  (func $print_lines (param $at i32) (param $size i32) (local $end i32)
    (local.set $end (i32.add (local.get $at) (local.get $size)))
    (loop $byte
      (if (i32.gt_u (local.get $end) (local.get $at))
        (then
          (local.set $end (i32.sub (local.get $end) (i32.const 1)))
          (if (i32.eqz (i32.load8_u (local.get $end)))
            (then (i32.store8 (local.get $end) (i32.const 10))))
          (br $byte))))
    (call $print (local.get $at) (local.get $size)))

  (func $number (result i32) (local $at i32) (local $value i32)
    (loop $digit
      (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 10))
        (i32.sub (i32.load8_u (i32.add (global.get $argument) (local.get $at))) (i32.const 48))))
      (br_if $digit (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (global.get $length))))
    (local.get $value))

  (func $compute (local $began i64) (local $left i32) (local $x i32)
    (local.set $left (call $number))
    (local.set $x (i32.const 1))
    (local.set $began (call $microseconds))
    (loop $round
      (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 13))))
      (local.set $x (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 17))))
      (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 5))))
      (br_if $round (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (if (i32.eqz (local.get $x)) (then unreachable))
    (call $print_time_since (local.get $began)))

  (func $files (local $began i64) (local $left i32)
    (local.set $left (i32.const 300))
    (local.set $began (call $microseconds))
    (loop $round
      (drop (call $read))
      (br_if $round (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (call $print_time_since (local.get $began)))

  (func $take_arguments
    (drop (call $args_get (i32.const 128) (i32.const 1024)))
    (global.set $argument (i32.load (i32.const 136)))
    (loop $byte
      (global.set $length (i32.add (global.get $length) (i32.const 1)))
      (br_if $byte (i32.load8_u (i32.add (global.get $argument) (global.get $length))))))

  ;; The first letters tell the verbs apart.
  (func $verb_is (param $letter i32) (result i32)
    (i32.eq (i32.load8_u (i32.load (i32.const 132))) (local.get $letter)))

  (func (export "_start")
    (call $take_arguments)
    (if (call $verb_is (i32.const 0x68)) ;; hello
      (then (return (call $print (global.get $argument) (global.get $length)))))
    (if (call $verb_is (i32.const 0x72)) ;; read
      (then (return (call $print (i32.const 256) (call $read)))))
    (if (call $verb_is (i32.const 0x77)) ;; write
      (then (return (drop (call $open (i32.const 1) (i64.const 64))))))
    (if (call $verb_is (i32.const 0x76)) (then (return (call $variables))))
    (if (call $verb_is (i32.const 0x63)) (then (return (call $compute))))
    (if (call $verb_is (i32.const 0x66)) (then (return (call $files))))
    unreachable))
