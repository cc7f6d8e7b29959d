//! Wasmtime's C API, and two calls that it lacks. sbx also builds without them: see configure.ac.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{self, AsyncWrite};
pub use wasmtime_c_api::*;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtxBuilder, async_trait};

fn builder_of(config: &mut wasi_config_t) -> &mut WasiCtxBuilder {
    const _: () = assert!(size_of::<wasi_config_t>() == size_of::<WasiCtxBuilder>());
    // SAFETY: wasi_config_t is repr(C), and the builder is its only field.
    unsafe { &mut *std::ptr::from_mut(config).cast::<WasiCtxBuilder>() }
}

/// Turns TCP and UDP on. Wasmtime 48 has them off.
#[unsafe(no_mangle)]
pub extern "C" fn sbx_wasi_config_allow_sockets(config: &mut wasi_config_t) {
    builder_of(config).allow_tcp(true).allow_udp(true);
}

/// Has `take` called with all of each write to standard output, in the module's own thread.
/// wasi_config_set_stdout_custom() goes to another thread and back, several times for each.
#[unsafe(no_mangle)]
pub extern "C" fn sbx_wasi_config_take_stdout(config: &mut wasi_config_t, take: Taker) {
    builder_of(config).stdout(take);
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Taker(extern "C" fn(data: *const u8, size: usize));

impl IsTerminal for Taker {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Taker {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(*self)
    }
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(*self)
    }
}

#[async_trait]
impl Pollable for Taker {
    async fn ready(&mut self) {}
}

impl OutputStream for Taker {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
    fn write(&mut self, data: Bytes) -> StreamResult<()> {
        self.0(data.as_ptr(), data.len());
        Ok(())
    }
    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

impl AsyncWrite for Taker {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        self.0(data.as_ptr(), data.len());
        Poll::Ready(Ok(data.len()))
    }
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
