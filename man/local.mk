# A tool's page and its completions are made from its option table, by a generator that is
# linked with the tool's own object. A new tool needs its name here and a generator below.
tools = sbx-run sbx-js sbx-ls sbx-kill sbx-check sbx-diff sbx-image sbx-oci sbx-exec sbx-cp \
	sbx-logs sbx-mcp sbx-api

describe_sources = \
	build-aux/describe-man.c \
	build-aux/describe-shells.c \
	build-aux/describe.c \
	build-aux/describe.h
describers = $(tools:%=build-aux/describe-%$(EXEEXT))

noinst_PROGRAMS += build-aux/describe-sbx-run build-aux/describe-sbx-ls build-aux/describe-sbx-kill
build_aux_describe_sbx_run_SOURCES = cmd/sbx-run.c $(describe_sources)
build_aux_describe_sbx_ls_SOURCES = cmd/sbx-ls.c $(describe_sources)
build_aux_describe_sbx_kill_SOURCES = cmd/sbx-kill.c $(describe_sources)

noinst_PROGRAMS += build-aux/describe-sbx-check
build_aux_describe_sbx_check_SOURCES = cmd/sbx-check.c $(describe_sources)

noinst_PROGRAMS += build-aux/describe-sbx-diff
build_aux_describe_sbx_diff_SOURCES = cmd/sbx-diff.c $(describe_sources)
build_aux_describe_sbx_diff_LDADD = $(sbx_diff_LDADD)

noinst_PROGRAMS += build-aux/describe-sbx-image
build_aux_describe_sbx_image_SOURCES = cmd/sbx-image.c $(describe_sources)
build_aux_describe_sbx_image_LDADD = $(sbx_image_LDADD)

if VM
tools += sbx-vm
noinst_PROGRAMS += build-aux/describe-sbx-vm
endif
build_aux_describe_sbx_vm_SOURCES = cmd/sbx-vm.c $(describe_sources)

noinst_PROGRAMS += build-aux/describe-sbx-exec build-aux/describe-sbx-cp build-aux/describe-sbx-logs
build_aux_describe_sbx_exec_SOURCES = cmd/sbx-exec.c $(describe_sources)
build_aux_describe_sbx_cp_SOURCES = cmd/sbx-cp.c $(describe_sources)
build_aux_describe_sbx_cp_LDADD = $(sbx_cp_LDADD)
build_aux_describe_sbx_logs_SOURCES = cmd/sbx-logs.c $(describe_sources)

noinst_PROGRAMS += build-aux/describe-sbx-mcp build-aux/describe-sbx-api
build_aux_describe_sbx_mcp_SOURCES = cmd/sbx-mcp.c $(describe_sources)
build_aux_describe_sbx_mcp_LDADD = $(sbx_mcp_LDADD)
build_aux_describe_sbx_api_SOURCES = cmd/sbx-api.c $(describe_sources)
build_aux_describe_sbx_api_LDADD = $(sbx_api_LDADD)

noinst_PROGRAMS += build-aux/describe-sbx-oci
build_aux_describe_sbx_oci_SOURCES = cmd/sbx-oci.c $(describe_sources)

if WASM
tools += sbx-wasm
noinst_PROGRAMS += build-aux/describe-sbx-wasm
endif
build_aux_describe_sbx_wasm_SOURCES = cmd/sbx-wasm.c $(describe_sources)
build_aux_describe_sbx_wasm_LDADD = $(sbx_wasm_LDADD)

man1_MANS = $(tools:%=%D%/%.1)
man_templates = %D%/sbx-kill.1.in %D%/sbx-ls.1.in %D%/sbx-run.1.in %D%/sbx-vm.1.in \
	%D%/sbx-wasm.1.in %D%/sbx-js.1.in %D%/sbx-check.1.in %D%/sbx-diff.1.in %D%/sbx-image.1.in \
	%D%/sbx-oci.1.in %D%/sbx-exec.1.in %D%/sbx-cp.1.in %D%/sbx-logs.1.in %D%/sbx-mcp.1.in \
	%D%/sbx-api.1.in

$(man1_MANS): $(describers) $(man_templates)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	build-aux/describe-$$(basename $@ .1) man <$(srcdir)/$@.in >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(man_templates)
CLEANFILES += $(man1_MANS)

dist_man_MANS = \
	%D%/sbx-changes.5 \
	%D%/sbx-cow.7 \
	%D%/sbx-gvisor.7 \
	%D%/sbx-network.7 \
	%D%/sbx-performance.7 \
	%D%/sbx-policy.5 \
	%D%/sbx-report.5 \
	%D%/sbx-security.7 \
	%D%/sbx.7
