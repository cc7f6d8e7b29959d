# The runners find it in gateway/ beside them, or in pkglibexecdir.
gatewaydir = $(pkglibexecdir)
gateway_PROGRAMS = gateway/sbx-gateway

# All but main(), for the tests too.
gateway_parts = \
	%D%/body.c \
	%D%/dial.c \
	%D%/diverted.c \
	%D%/dns.c \
	%D%/exchange.c \
	%D%/exchange.h \
	%D%/gateway.h \
	%D%/hello.c \
	%D%/http.c \
	%D%/http.h \
	%D%/meter.c \
	%D%/names.c \
	%D%/nat-filter.c \
	%D%/nat-names.c \
	%D%/nat.c \
	%D%/nat.h \
	%D%/proxy.c \
	%D%/publish.c \
	%D%/replacements.c \
	%D%/request.c \
	%D%/rules.c \
	%D%/secrets.c \
	%D%/secrets.h \
	%D%/stream.c \
	%D%/stream.h \
	%D%/tls-contexts.c \
	%D%/tls.c \
	%D%/tunnel.c
gateway_sbx_gateway_SOURCES = $(gateway_parts) %D%/main.c
gateway_sbx_gateway_LDADD = $(LDADD) $(OPENSSL_LIBS)

check_PROGRAMS += tests/unit/net tests/unit/nat
tests_unit_net_SOURCES = tests/unit/net.c %D%/hello.c
tests_unit_nat_SOURCES = tests/unit/nat.c %D%/nat-filter.c
