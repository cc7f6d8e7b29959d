# sbx-wasm's engine. The tool finds it in wasm/ beside it, or in pkglibexecdir.
if WASM
pkglibexec_PROGRAMS = %D%/wasm-engine
endif

%C%_wasm_engine_SOURCES = \
	%D%/budget.c \
	%D%/component.c \
	%D%/end.c \
	%D%/engine.h \
	%D%/inspect.c \
	%D%/load.c \
	%D%/main.c \
	%D%/module.c \
	%D%/tables.c \
	%D%/values.c
%C%_wasm_engine_CPPFLAGS = $(AM_CPPFLAGS) -isystem $(WASMTIME)/include
# Static, so that its jail needs no libraries.
%C%_wasm_engine_LDFLAGS = -static-pie -s -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack -Wl,--gc-sections
%C%_wasm_engine_LDADD = common/libsbx.a $(WASMTIME)/lib/libwasmtime.a -lm

EXTRA_DIST += \
	build-aux/wasmtime/Cargo.lock \
	build-aux/wasmtime/Cargo.toml \
	build-aux/wasmtime/build \
	build-aux/wasmtime/lib.rs \
	build-aux/wasmtime/packages
