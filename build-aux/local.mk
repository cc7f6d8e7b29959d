# The generators: programs that run during the build. compile-filters makes the seccomp filters.
# describe-TOOL is linked with the tool's own object, and makes its man page and completions.
#
# They share the tools' objects. A cross build compiles those again for the build machine, in
# native/, so that it needs no emulator.

describe_sources = %D%/describe-man.c %D%/describe-shells.c %D%/describe.c
describers = $(tools:%=%D%/describe-%)

if CROSS
native = native/
generator_link = $(CC_FOR_BUILD) $(CFLAGS_FOR_BUILD) -Wl,--gc-sections $(LDFLAGS_FOR_BUILD)
generator_libs = $(NATIVE_LIBS)
else
native =
generator_link = $(CC) $(AM_CFLAGS) $(CFLAGS) $(AM_LDFLAGS) $(LDFLAGS)
generator_libs = $(SECCOMP_LIBS) $(CAP_LIBS) $(YAJL_LIBS) $(NETTLE_LIBS) $(IMAGE_LIBS) $(HTTPD_LIBS) $(LIBS)
endif

%D%/compile-filters: $(filter_sources:%.c=$(native)%.o)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(generator_link) -o $@ $^ $(generator_libs)

$(describers): %D%/describe-%: $(native)cmd/%.o $(describe_sources:%.c=$(native)%.o) \
		$(noinst_LIBRARIES:%=$(native)%)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(generator_link) -o $@ $^ $(generator_libs)

# Never made. Through it automake distributes these sources, and compiles and cleans their objects.
EXTRA_LIBRARIES = %D%/libgenerators.a
%C%_libgenerators_a_SOURCES = $(describe_sources) %D%/describe.h $(filter_sources) $(filter_headers)

native_objects = $(patsubst %.c,native/%.o,$(filter %.c,$($(1)_SOURCES) $(nodist_$(1)_SOURCES)))

native/cmd/libtools.a: $(call native_objects,cmd_libtools_a)
native/common/libsbx.a: $(call native_objects,common_libsbx_a)
native/common/libcore.a: $(call native_objects,common_libcore_a)
native/common/libbase.a: $(call native_objects,common_libbase_a)
$(noinst_LIBRARIES:%=native/%):
	$(AM_V_AR)rm -f $@ && "$$($(CC_FOR_BUILD) -print-prog-name=ar)" crs $@ $^

native/%.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC_FOR_BUILD) -std=gnu11 -ffunction-sections -MMD -MP \
		$(DEFS) $(DEFAULT_INCLUDES) $(own_cppflags) -DFOREIGN_ARCHITECTURE=SCMP_ARCH_$(SBX_ABI) \
		$(NATIVE_CFLAGS) $(CPPFLAGS_FOR_BUILD) $(CFLAGS_FOR_BUILD) -c -o $@ $<

-include $(wildcard native/*/*.d native/*/*/*.d native/*/*/*/*.d native/*/*/*/*/*.d)

.PHONY: clean-native
clean-local: clean-native
clean-native:
	rm -rf native

CLEANFILES += %D%/compile-filters $(describers)
EXTRA_DIST += %D%/check-calls %D%/check-includes %D%/lint %D%/lint-packages %D%/packages
