;; The verb `tcp` of the wasm tier's probe. Only a component can open a socket, so this is one,
;; for --invoke tcp. It prints whether it could begin to connect, and waits for the outcome.
(component
  (import "wasi:io/poll@0.2.0" (instance $poll
    (export "pollable" (type $pollable (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
  (alias export $poll "pollable" (type $pollable))

  (import "wasi:sockets/network@0.2.0" (instance $net
    (export "network" (type (sub resource)))
    (type $codes (enum "unknown" "access-denied" "not-supported" "invalid-argument" "out-of-memory"
      "timeout" "concurrency-conflict" "not-in-progress" "would-block" "invalid-state"
      "new-socket-limit" "address-not-bindable" "address-in-use" "remote-unreachable"
      "connection-refused" "connection-reset" "connection-aborted" "datagram-too-large"
      "name-unresolvable" "temporary-resolver-failure" "permanent-resolver-failure"))
    (export "error-code" (type (eq $codes)))
    (type $families (enum "ipv4" "ipv6"))
    (export "ip-address-family" (type (eq $families)))
    (type $four (record (field "port" u16) (field "address" (tuple u8 u8 u8 u8))))
    (export "ipv4-socket-address" (type $ipv4 (eq $four)))
    (type $six (record (field "port" u16) (field "flow-info" u32)
      (field "address" (tuple u16 u16 u16 u16 u16 u16 u16 u16)) (field "scope-id" u32)))
    (export "ipv6-socket-address" (type $ipv6 (eq $six)))
    (type $either (variant (case "ipv4" $ipv4) (case "ipv6" $ipv6)))
    (export "ip-socket-address" (type (eq $either)))))
  (alias export $net "network" (type $network))
  (alias export $net "error-code" (type $code))
  (alias export $net "ip-address-family" (type $family))
  (alias export $net "ip-socket-address" (type $address))

  (import "wasi:sockets/instance-network@0.2.0" (instance $own
    (export "network" (type $n (eq $network)))
    (export "instance-network" (func (result (own $n))))))

  (import "wasi:sockets/tcp@0.2.0" (instance $tcp
    (export "network" (type $n (eq $network)))
    (export "error-code" (type $c (eq $code)))
    (export "ip-socket-address" (type $a (eq $address)))
    (export "pollable" (type $p (eq $pollable)))
    (export "tcp-socket" (type $s (sub resource)))
    (export "[method]tcp-socket.start-connect" (func (param "self" (borrow $s))
      (param "network" (borrow $n)) (param "remote-address" $a) (result (result (error $c)))))
    (export "[method]tcp-socket.subscribe" (func (param "self" (borrow $s)) (result (own $p))))))
  (alias export $tcp "tcp-socket" (type $socket))

  (import "wasi:sockets/tcp-create-socket@0.2.0" (instance $maker
    (export "error-code" (type $c (eq $code)))
    (export "ip-address-family" (type $f (eq $family)))
    (export "tcp-socket" (type $s (eq $socket)))
    (export "create-tcp-socket" (func (param "address-family" $f)
      (result (result (own $s) (error $c)))))))

  (core module $data (memory (export "m") 1))
  (core instance $data (instantiate $data))
  (core func $network (canon lower (func $own "instance-network")))
  (core func $create
    (canon lower (func $maker "create-tcp-socket") (memory (core memory $data "m"))))
  (core func $connect
    (canon lower (func $tcp "[method]tcp-socket.start-connect") (memory (core memory $data "m"))))
  (core func $subscribe (canon lower (func $tcp "[method]tcp-socket.subscribe")))
  (core func $block (canon lower (func $poll "[method]pollable.block")))

  (core module $main
    (import "" "m" (memory 1))
    (import "" "network" (func $network (result i32)))
    (import "" "create" (func $create (param i32 i32)))
    (import "" "connect"
      (func $connect (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))
    (import "" "subscribe" (func $subscribe (param i32) (result i32)))
    (import "" "block" (func $block (param i32)))
    (func (export "tcp") (param $port i32) (result i32) (local $socket i32)
      (call $create (i32.const 0) (i32.const 0))
      (if (i32.load8_u (i32.const 0)) (then (return (i32.const 0))))
      (local.set $socket (i32.load (i32.const 4)))
      ;; The address is its case, ipv4's five values, and six more that only ipv6 has.
      (call $connect (local.get $socket) (call $network)
        (i32.const 0) (local.get $port) (i32.const 127) (i32.const 0) (i32.const 0) (i32.const 1)
        (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
        (i32.const 0))
      (if (i32.load8_u (i32.const 0)) (then (return (i32.const 0))))
      (call $block (call $subscribe (local.get $socket)))
      (i32.const 1)))
  (core instance $main (instantiate $main (with "" (instance
    (export "m" (memory $data "m")) (export "network" (func $network))
    (export "create" (func $create)) (export "connect" (func $connect))
    (export "subscribe" (func $subscribe)) (export "block" (func $block))))))
  (func (export "tcp") (param "port" u16) (result bool) (canon lift (core func $main "tcp"))))
