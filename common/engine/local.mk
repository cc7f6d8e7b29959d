common_libsbx_a_SOURCES +=
