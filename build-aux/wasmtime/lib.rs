pub use wasmtime_c_api::*;
use wasmtime_wasi::WasiCtxBuilder;

/// Turns TCP and UDP on. Wasmtime 48 has them off, and its C API has no call for that.
#[unsafe(no_mangle)]
pub extern "C" fn sbx_wasi_config_allow_sockets(config: &mut wasi_config_t) {
    const _: () = assert!(size_of::<wasi_config_t>() == size_of::<WasiCtxBuilder>());
    // SAFETY: wasi_config_t is repr(C), and the builder is its only field.
    let builder = unsafe { &mut *std::ptr::from_mut(config).cast::<WasiCtxBuilder>() };
    builder.allow_tcp(true).allow_udp(true);
}
