# The runners find it in gateway/ beside them, or in pkglibexecdir.
gatewaydir = $(pkglibexecdir)
gateway_PROGRAMS = gateway/sbx-gateway

gateway_parsers = %D%/gateway.h %D%/http.c %D%/nat.c %D%/stream.c %D%/tls.c
gateway_sbx_gateway_SOURCES = $(gateway_parsers) %D%/dial.c %D%/main.c %D%/proxy.c %D%/publish.c

check_PROGRAMS += tests/unit/net
tests_unit_net_SOURCES = tests/unit/net.c $(gateway_parsers)
