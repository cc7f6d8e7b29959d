EXTRA_DIST += %D%/unit/tap.h
